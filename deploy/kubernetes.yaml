# tidegate with SQLite, scaling the Deployment `worker` in its own namespace.
# The Secret `tidegate` holds TIDEGATE_ADMIN_TOKEN and the variables that the configuration refers to.
apiVersion: v1
kind: ConfigMap
metadata: { name: tidegate }
data:
  tidegate.toml: |
    [service.worker]
    kind = "worker"
    max_wait = "30s"
    max = 10
    dry_run = true
    source.sidekiq = { url = "${REDIS_URL}" }
    platform.kubernetes = { deployment = "worker" }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: tidegate }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: tidegate }
rules:
  # Read and set the count. Scaling needs no more than this.
  - { apiGroups: [apps], resources: [deployments/scale], resourceNames: [worker], verbs: [get, patch] }
  # See readiness, rollouts and the grace period.
  - { apiGroups: [apps], resources: [deployments], resourceNames: [worker], verbs: [get] }
  # Find another autoscaler on the same workload.
  - { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list] }
  # Remove idle pods first. Left out because it allows changes to any pod in the namespace.
  # - { apiGroups: [""], resources: [pods], verbs: [list, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: tidegate }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidegate }
subjects: [{ kind: ServiceAccount, name: tidegate }]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: tidegate }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: tidegate }
spec:
  # Only one process may open a SQLite file. With PostgreSQL, run several and roll them.
  replicas: 1
  strategy: { type: Recreate }
  selector: { matchLabels: { app: tidegate } }
  template:
    metadata: { labels: { app: tidegate } }
    spec:
      serviceAccountName: tidegate
      # The Service's name would otherwise become TIDEGATE_* variables.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, fsGroup: 65532, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: tidegate
          image: tidegate:0.1.0
          env: [{ name: TIDEGATE_CONFIG, value: /etc/tidegate/tidegate.toml }]
          envFrom: [{ secretRef: { name: tidegate } }]
          ports: [{ name: http, containerPort: 7700 }]
          livenessProbe: { httpGet: { path: /healthz, port: http }, initialDelaySeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: http } }
          resources: { requests: { cpu: 50m, memory: 64Mi }, limits: { memory: 512Mi } }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /etc/tidegate }
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: tidegate } }
        - { name: data, persistentVolumeClaim: { claimName: tidegate } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: tidegate }
spec:
  selector: { app: tidegate }
  ports: [{ name: http, port: 7700, targetPort: http }]
