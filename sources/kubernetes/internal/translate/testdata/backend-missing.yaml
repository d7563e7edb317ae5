# What cannot be found answers 503 on its own path only.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: gone, port: {number: 80}}}
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /no-service, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}
          - {path: /other-namespace, pathType: Prefix, backend: {service: {name: elsewhere, port: {number: 80}}}}
          - {path: /no-number, pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}
          - {path: /no-name, pathType: Prefix, backend: {service: {name: web, port: {name: https}}}}
          - {path: /udp, pathType: Prefix, backend: {service: {name: web, port: {number: 53}}}}
          - {path: /no-ports, pathType: Prefix, backend: {service: {name: bare, port: {number: 80}}}}
          - {path: /bucket, pathType: Prefix, backend: {resource: {apiGroup: example.com, kind: Bucket, name: assets}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{name: http, port: 80, targetPort: 8080}, {name: dns, port: 53, protocol: UDP}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: bare}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {namespace: team, name: elsewhere}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web-a, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints:
  - {addresses: [10.0.0.1]}
