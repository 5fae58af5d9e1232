apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml

# Point this at the registry to which you pushed the image.
images:
  - name: eigenstream
    newName: eigenstream
    newTag: 0.2.0

# Any setting goes here, as its variable. A change rolls the pods.
configMapGenerator:
  - name: eigenstream
    literals:
      - EIGENSTREAM_BOOTSTRAP_SERVER=kafka:9092
      - EIGENSTREAM_TOPIC=features
