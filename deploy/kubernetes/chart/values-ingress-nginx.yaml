# Serves the Ingresses of ingress-nginx beside it, on a Service of its own, and changes none of them.
# docs/ingress-nginx.md is the guide.

compatibility: ingress-nginx

ingressClass:
  name: nginx
  create: false # it stays the old controller's

status:
  enabled: false # so DNS keeps leading to the old controller

hostPorts:
  enabled: false # the old controller may hold the nodes' 80 and 443

# Each is NAMESPACE/NAME, as in the old controller's arguments.
nginx:
  configMap: ingress-nginx/ingress-nginx-controller # --configmap
  defaultCertificate: "" # --default-ssl-certificate
  defaultBackend: "" # --default-backend-service
  tcpServices: "" # --tcp-services-configmap
  tcpPorts: [] # its keys, as in [{port: 5432}]
