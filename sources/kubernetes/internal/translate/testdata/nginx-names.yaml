# A real host outranks an alias and a twin.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: site
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/server-alias: "alias.example.com, taken.example.com"
    nginx.ingress.kubernetes.io/from-to-www-redirect: "true"
spec:
  ingressClassName: nginx
  tls: [{hosts: [example.com, www.example.com], secretName: site}]
  rules:
    - host: "example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: taken
  creationTimestamp: "2026-01-01T00:00:02Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "taken.example.com"
      http:
        paths:
          - {path: "/own", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: more
  creationTimestamp: "2026-01-01T00:00:03Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "example.com"
      http:
        paths:
          - {path: "/more", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: site, annotations: {test/names: "example.com www.example.com"}}
type: kubernetes.io/tls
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
