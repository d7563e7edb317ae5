# The controller's ConfigMap gives defaults, and its other settings hold for all.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#:   nginx_configmap = "ingress/controller"
#:   nginx_tcp_services = "ingress/tcp"
#:   nginx_default_backend = "ingress/pages"
#:   default_certificate = "ingress/default"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: inherits
  creationTimestamp: "2026-01-01T00:00:01Z"
spec:
  ingressClassName: nginx
  tls: [{hosts: [inherits.example.com]}]
  rules:
    - host: "inherits.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: overrides
  creationTimestamp: "2026-01-01T00:00:02Z"
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: "0.0.0.0/0"
    nginx.ingress.kubernetes.io/proxy-body-size: "2m"
    nginx.ingress.kubernetes.io/enable-global-auth: "false"
spec:
  ingressClassName: nginx
  rules:
    - host: "overrides.example.com"
      http:
        paths:
          - {path: "/api", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: ingress, name: controller}
data:
  proxy-body-size: "50m"
  proxy-read-timeout: "120"
  whitelist-source-range: "10.0.0.0/8"
  use-forwarded-headers: "true"
  proxy-real-ip-cidr: "192.0.2.0/24"
  forwarded-for-header: "CF-Connecting-IP"
  hsts-max-age: "600"
  hsts-include-subdomains: "false"
  http-redirect-code: "301"
  use-gzip: "true"
  gzip-types: "application/json"
  add-headers: "ingress/added"
  proxy-set-headers: "ingress/sent"
  hide-headers: "Server"
  global-auth-url: "http://auth.ingress.svc/"
  block-user-agents: "~*badbot"
  ssl-protocols: "TLSv1.3"
  worker-processes: "4"
  enable-ocsp: "true"
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: ingress, name: added}
data:
  X-Frame-Options: "DENY"
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: ingress, name: sent}
data:
  X-Request-Start: "t=${msec}"
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: ingress, name: tcp}
data:
  "5432": "shop/web:80"
  "6379": "shop/web:80:PROXY:PROXY"
  "7000": "shop/none:80"
  "8000": "web"
---
apiVersion: v1
kind: Secret
metadata: {namespace: ingress, name: default, annotations: {test/names: "*.example.com"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Service
metadata: {namespace: ingress, name: pages}
spec: {clusterIP: 10.96.0.3, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: ingress, name: pages, labels: {kubernetes.io/service-name: pages}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.3]}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {clusterIP: 10.96.0.1, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
