#: kubernetes { external_names = true }
# An ExternalName is an upstream by name, whatever slices there are.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /docs-rpc, pathType: Prefix, backend: {service: {name: docs, port: {name: rpc}}}}
          - {path: /bare-8080, pathType: Prefix, backend: {service: {name: bare, port: {number: 8080}}}}
          - {path: /bare-http, pathType: Prefix, backend: {service: {name: bare, port: {name: http}}}}
          - {path: /address, pathType: Prefix, backend: {service: {name: address, port: {number: 80}}}}
          - {path: /broken, pathType: Prefix, backend: {service: {name: broken, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: docs}
spec: {type: ExternalName, externalName: docs.example.net, ports: [{name: rpc, port: 9000, targetPort: 1, appProtocol: grpc}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: docs-a, labels: {kubernetes.io/service-name: docs}}
addressType: IPv4
ports: [{name: rpc, port: 8080}]
endpoints:
  - {addresses: [10.0.0.1]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: bare}
spec: {type: ExternalName, externalName: bare.example.net.}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: address}
spec: {type: ExternalName, externalName: 192.0.2.1}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: broken}
spec: {type: ExternalName, externalName: a..b}
