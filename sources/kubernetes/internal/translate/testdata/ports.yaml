# Slices join on the name of the Service port, and each gives its own number.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /web-http, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}
          - {path: /web-80, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /web-admin, pathType: Prefix, backend: {service: {name: web, port: {name: admin}}}}
          - {path: /web-53, pathType: Prefix, backend: {service: {name: web, port: {number: 53}}}}
          - {path: /single, pathType: Prefix, backend: {service: {name: single, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec:
  ports:
    - {name: http, port: 80, targetPort: app}
    - {name: admin, port: 81, targetPort: 9000}
    - {name: dns-udp, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web-old, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: admin, port: 9000}, {name: http, port: 8080}]
endpoints:
  - {addresses: [10.0.0.10]}
  - {addresses: [10.0.0.9]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web-new, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 3000}, {name: dns-udp, port: 5353, protocol: UDP}, {name: dns-tcp, port: 5354, protocol: TCP}]
endpoints:
  - {addresses: [10.0.0.2]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: single}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: single-a, labels: {kubernetes.io/service-name: single}}
addressType: IPv4
ports: [{name: "", port: 8080}]
endpoints:
  - {addresses: [10.0.1.1]}
---
# The same name in another namespace.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: team, name: single-a, labels: {kubernetes.io/service-name: single}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.9.9.9]}
