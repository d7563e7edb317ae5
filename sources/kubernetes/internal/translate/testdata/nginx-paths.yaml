# Prefixes of strings, and regular expressions for a whole host.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: strings
  creationTimestamp: "2026-01-01T00:00:01Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "strings.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/app", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/app/admin", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/app/status", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/files/", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/static/*", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: plain
  creationTimestamp: "2026-01-01T00:00:02Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "regex.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/Exact", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/c++(", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: regex
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/use-regex: "true"
spec:
  ingressClassName: nginx
  rules:
    - host: "regex.example.com"
      http:
        paths:
          - {path: "/api/(?!internal)(.*)", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/v[0-9]+", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/broken/(", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: guarded
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/whitelist-source-range: "10.0.0.0/8"
spec:
  ingressClassName: nginx
  rules:
    - host: "regex.example.com"
      http:
        paths:
          - {path: "/admin/(users", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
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
