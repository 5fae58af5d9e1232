apiVersion: apps/v1
kind: Deployment
metadata:
  name: eigenstream
spec:
  # No `replicas`: applying this again must not undo `kubectl scale` or an autoscaler.
  selector:
    matchLabels:
      app.kubernetes.io/name: eigenstream
  template:
    metadata:
      labels:
        app.kubernetes.io/name: eigenstream
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise add EIGENSTREAM_* variables of its own, for the Service of that name.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: eigenstream
          image: eigenstream
          args: [run]
          envFrom:
            - configMapRef: {name: eigenstream}
          env:
            - {name: EIGENSTREAM_CLIENT_CONFIG, value: /etc/eigenstream/client.properties}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            # A replica works on up to four threads. For more speed than two cores give, add replicas.
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: client, mountPath: /etc/eigenstream, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: client
          secret: {secretName: eigenstream-client, defaultMode: 0440}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
