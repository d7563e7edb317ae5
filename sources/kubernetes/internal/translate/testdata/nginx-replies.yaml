# Changes to replies, error pages and mirrors.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: edited
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/proxy-redirect-from: "http://web/"
    nginx.ingress.kubernetes.io/proxy-redirect-to: "https://$host/"
    nginx.ingress.kubernetes.io/proxy-cookie-domain: "web.internal example.com"
    nginx.ingress.kubernetes.io/proxy-cookie-path: "/ \"/; Secure\""
    nginx.ingress.kubernetes.io/custom-headers: "shop/headers"
spec:
  ingressClassName: nginx
  rules:
    - host: "edited.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: pages
  creationTimestamp: "2026-01-01T00:00:02Z"
  annotations:
    nginx.ingress.kubernetes.io/custom-http-errors: "404,503"
    nginx.ingress.kubernetes.io/default-backend: "pages"
spec:
  ingressClassName: nginx
  rules:
    - host: "pages.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: unpaged
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/custom-http-errors: "404"
    nginx.ingress.kubernetes.io/default-backend: "pages"
    nginx.ingress.kubernetes.io/disable-proxy-intercept-errors: "true"
spec:
  ingressClassName: nginx
  rules:
    - host: "unpaged.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: nobody
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/custom-http-errors: "404"
spec:
  ingressClassName: nginx
  rules:
    - host: "nobody.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: gone
  creationTimestamp: "2026-01-01T00:00:05Z"
  annotations:
    nginx.ingress.kubernetes.io/default-backend: "pages"
spec:
  ingressClassName: nginx
  rules:
    - host: "gone.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: none, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: mirrored
  creationTimestamp: "2026-01-01T00:00:06Z"
  annotations:
    nginx.ingress.kubernetes.io/mirror-target: "https://test.example.com$request_uri"
    nginx.ingress.kubernetes.io/mirror-host: "copy.example.com"
    nginx.ingress.kubernetes.io/mirror-request-body: "off"
spec:
  ingressClassName: nginx
  rules:
    - host: "mirrored.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: headers}
data:
  X-Frame-Options: "DENY"
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: pages}
spec: {clusterIP: 10.96.0.3, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: pages, labels: {kubernetes.io/service-name: pages}}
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
