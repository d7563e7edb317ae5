# No shorter path serves what an invalid one may have meant. It displaces a valid
# path only if its Ingress restricts access.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: a-public
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: '/', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/docs', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/files/*', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: b-restricted
  annotations: {sluice.ingress/blocks: 'basic_auth {}'}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: '/admin(/|$)(.*)', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/docs/(drafts|staff)', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/files/.+', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: c-plain
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: '/api/v[0-9]+', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/a/b|/c', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
