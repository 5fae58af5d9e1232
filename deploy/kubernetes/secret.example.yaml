# The shape of the secret that the pods mount. Make yours from files, and keep it out of version control:
#   kubectl create secret generic eigenstream-client --from-file=client.properties --from-file=ca.pem
# For a cluster without TLS or a login, client.properties may be empty.
apiVersion: v1
kind: Secret
metadata:
  name: eigenstream-client
stringData:
  client.properties: |
    security.protocol=SASL_SSL
    sasl.mechanism=SCRAM-SHA-512
    sasl.username=eigenstream
    sasl.password=change-me
    ssl.ca.location=/etc/eigenstream/ca.pem
  ca.pem: ""
