# Generated from the chart by `make manifests`. See docs/helm.md.
apiVersion: v1
kind: Namespace
metadata:
  name: sluice
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/instance: "sluice"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
---
# No pod runs as this account, and no role is bound to it. The cluster fills its Secrets with tokens.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "sluice-tokens"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: "sluice-admin"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
  annotations:
    kubernetes.io/service-account.name: "sluice-tokens"
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Secret
metadata:
  name: "sluice-read"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
  annotations:
    kubernetes.io/service-account.name: "sluice-tokens"
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
data:
  config.hcl: |
    server {
      http_address = ":8080"
      https_address = ":8443"
      public_https_port = 443
      shutdown_delay = "25s"
      drain_timeout = "30s"
    }

    admin {
      listen = ":7555"
      token = file("admin-token")
      read_token = file("read-token")
    }

    logging {
      level = "info"
      format = "json"
      access_log = false
    }

    metrics {
      detail = "location"
    }

    kubernetes {
      ingress_class = "sluice"
      publish_service = "sluice/sluice"
    }

    store {
      url = "kubernetes://sluice"
      state_dir = "/var/lib/sluice"
    }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
rules:
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "sluice:routes"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
rules:
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services, secrets], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "sluice"}
subjects:
  - {kind: ServiceAccount, namespace: "sluice", name: "sluice"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "sluice:routes"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "sluice:routes"}
subjects:
  - {kind: ServiceAccount, namespace: "sluice", name: "sluice"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "sluice"}
subjects:
  - {kind: ServiceAccount, namespace: "sluice", name: "sluice"}
---
apiVersion: v1
kind: Service
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
  ports:
    - name: http
      port: 80
      targetPort: http
    - name: https
      port: 443
      targetPort: https
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "sluice"
  namespace: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
spec:
  minReadySeconds: 10
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/instance: "sluice"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sluice
        app.kubernetes.io/instance: "sluice"
      annotations:
        sluice.ingress/config-checksum: 4e1b27ea6d5f013a150b7235777c6b66f8f948008373b0b6a88200986ee67457
    spec:
      serviceAccountName: "sluice"
      enableServiceLinks: false
      # shutdown_delay, drain_timeout, and 5 s to leave the store and flush the logs.
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: sluice
          image: "sluice:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run, -c, /etc/sluice/config.hcl]
          env:
            - {name: TMPDIR, value: /tmp}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 7555}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          # A terminating pod leaves the Service at once, but kube-proxy still gives it what a load balancer
          # sends to a node with no other pod, until this probe fails. So that takes longer than shutdown_delay.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 14
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/sluice, readOnly: true}
            - {name: state, mountPath: /var/lib/sluice}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: "sluice"}
              - secret:
                  name: "sluice-admin"
                  items: [{key: token, path: admin-token}]
              - secret:
                  name: "sluice-read"
                  items: [{key: token, path: read-token}]
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: "sluice"
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/instance: "sluice"
spec:
  controller: sluice.ingress/controller
