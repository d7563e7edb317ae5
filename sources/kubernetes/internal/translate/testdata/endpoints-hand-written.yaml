# Slices that no controller wrote.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /headless, pathType: Prefix, backend: {service: {name: headless, port: {number: 80}}}}
          - {path: /misnamed, pathType: Prefix, backend: {service: {name: misnamed, port: {number: 80}}}}
          - {path: /unnumbered, pathType: Prefix, backend: {service: {name: unnumbered, port: {number: 80}}}}
          - {path: /udp, pathType: Prefix, backend: {service: {name: udp, port: {number: 80}}}}
          - {path: /names, pathType: Prefix, backend: {service: {name: names, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: headless}
spec: {clusterIP: None, ports: [{port: 80}]}
---
# Only the first address of an endpoint has a meaning.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: legacy-servers, labels: {kubernetes.io/service-name: headless}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.0.1, 10.0.0.2]}
  - {addresses: [10.0.0.300]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: misnamed}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: misnamed-a, labels: {kubernetes.io/service-name: misnamed}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints:
  - {addresses: [10.0.1.1]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: misnamed-b, labels: {kubernetes.io/service-name: misnamed}}
addressType: IPv4
ports: []
endpoints:
  - {addresses: [10.0.1.2]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: unnumbered}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: unnumbered-a, labels: {kubernetes.io/service-name: unnumbered}}
addressType: IPv4
ports: [{protocol: TCP}]
endpoints:
  - {addresses: [10.0.2.1]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: udp}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: udp-a, labels: {kubernetes.io/service-name: udp}}
addressType: IPv4
ports: [{port: 8080, protocol: UDP}]
endpoints:
  - {addresses: [10.0.3.1]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: names}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: names-a, labels: {kubernetes.io/service-name: names}}
addressType: FQDN
ports: [{port: 8080}]
endpoints:
  - {addresses: [app.example.net]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: names-b, labels: {kubernetes.io/service-name: names}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.4.1]}
