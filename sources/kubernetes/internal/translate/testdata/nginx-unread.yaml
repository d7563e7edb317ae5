# Without the compatibility setting, no access rule is dropped.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: ranges
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: "10.0.0.0/8"
spec:
  ingressClassName: sluice
  rules:
    - host: "ranges.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: auth
  creationTimestamp: "2026-01-01T00:00:02Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "http://auth/"
    nginx.ingress.kubernetes.io/canary: "true"
spec:
  ingressClassName: sluice
  rules:
    - host: "auth.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: denies
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: "location /admin { deny all; }"
spec:
  ingressClassName: sluice
  rules:
    - host: "denies.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: harmless
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "8m"
    nginx.ingress.kubernetes.io/enable-modsecurity: "false"
    nginx.ingress.kubernetes.io/configuration-snippet: "more_set_headers \"X-Team: shop\";"
spec:
  ingressClassName: sluice
  rules:
    - host: "harmless.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
