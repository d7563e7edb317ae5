# docs/helm.md explains these. An unknown key is an error.

kind: DaemonSet # or Deployment
replicas: 2 # of a Deployment

image:
  repository: sluice
  tag: "" # the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

service:
  type: "" # LoadBalancer, or ClusterIP with host ports
  ports: {http: 80, https: 443}
  nodePorts: {} # http, https
  externalTrafficPolicy: "" # Local, where the type has one
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []
  ipFamilyPolicy: ""

hostPorts:
  enabled: false
  http: 80
  https: 443
  hub: 45671 # with hub.enabled; 0 for none

publicHTTPSPort: 0 # the port in redirects; 0 derives it from the above
trustedProxies: []
proxyProtocol: []

# - {name: postgres, port: 5432, upstreams: ["postgres.db.svc:5432"]}
tcp: []

hub: # of TCP services
  enabled: false
  existingSecret: "" # with the key "token"; without it, Helm generates the join token
  advertise: "" # the host under which nodes and clients know the hub
  bridgePorts: 10024-65535
  loadBalancerTimeout: 5m
  certificateLifetime: 720h
  maxConnections: 8192
  service: # through which nodes reach it
    type: "" # that of service
    port: 45671
    nodePort: 0 # any
    externalTrafficPolicy: "" # Local, where the type has one
    annotations: {}
    loadBalancerClass: ""
    loadBalancerSourceRanges: []
    ipFamilyPolicy: ""

ingressClass:
  name: "" # sluice, or nginx with compatibility
  create: true
  default: false

compatibility: "" # or ingress-nginx; see values-ingress-nginx.yaml
nginx: # with compatibility; the first four are NAMESPACE/NAME
  configMap: ""
  defaultCertificate: ""
  defaultBackend: ""
  tcpServices: ""
  tcpPorts: [] # - {port: 5432}

namespaces: [] # all
externalNames: false
reserveHosts: false
# wildcardNamespaces: [] # all, unless it is set

ingressBuilder:
  enabled: false

rollouts: # whoever has the admin token can then run any pod in these namespaces
  enabled: false
  namespaces: [default]
  dockerRegistries: [] # names of pull Secrets

status:
  enabled: true
  addresses: [] # those of the Service, or of the nodes

admin:
  tokensFrom: helm # or cluster, where Helm only renders, as under Argo CD
  existingSecret: "" # with the key "token"
  existingReadSecret: "" # the same

store:
  existingSecret: "" # with the key "url"; without it, the store is in the release's namespace

letsEncrypt:
  enabled: false
  email: ""
  staging: false
  directory: ""
  ca: "" # PEM
  eabKeyID: ""
  eabSecret: "" # with the key "key"

logging:
  level: info
  format: json
  accessLog: false

metrics:
  enabled: true
  detail: location

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

extraConfig: "" # HCL, at the top level
extraServerConfig: "" # HCL, inside the server block
liveReload: true # false replaces the pods on every change of configuration

shutdownDelay: 25s
drainTimeout: 30s
minReadySeconds: 10

podDisruptionBudget:
  enabled: true
  minAvailable: 0 # 0 keeps one pod of a DaemonSet, or all but one of a Deployment

resources:
  requests: {cpu: 100m, memory: 128Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
topologySpreadConstraints: [] # a Deployment prefers different nodes
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
