# An application whose own pods are the cluster. Apply contrib/kubernetes/rbac.yaml first.
# The pods dial each other's addresses, so peerlock needs no Service, volume or peer list.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: billing
  template:
    metadata:
      labels:
        app.kubernetes.io/name: billing
    spec:
      serviceAccountName: billing
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      # A machine that dies with two of the three members ends every lock.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: billing
      containers:
        - name: app
          image: billing:local
          args:
            - --listen=:7400
            - --http=:8080
          ports:
            - name: peer
              containerPort: 7400
            - name: http
              containerPort: 8080
          # Holds a rolling update back until the new pod can lock, and then stays green.
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
          # Needs neither the registry nor another pod, so their outage causes no restart.
          livenessProbe:
            httpGet:
              path: /livez
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: a throttled pod renews leases late.
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
