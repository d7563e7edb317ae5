# An invalid path or host is reported, and the rest is served.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /good, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/api(/|$)(.*)', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/v[0-9]+', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/a/*/b', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/:id/:id', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/100%', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /a/../b, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/search?q', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /x, pathType: Regex, backend: {service: {name: web, port: {number: 80}}}}
    - host: 'shop.example.com:8080'
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: empty.example.com
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
