# Headless, and with unready pods too: Prometheus must reach every replica, most of all one in trouble.
apiVersion: v1
kind: Service
metadata:
  name: eigenstream
  labels:
    app.kubernetes.io/name: eigenstream
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: eigenstream
  ports:
    - {name: http, port: 9464, targetPort: http}
