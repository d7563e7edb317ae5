deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts:
  - web-lab.example.com
  - shop-0123456789ab.example.com
  humanReadableFqdn: web-lab.example.com
  humanReadableUrl: https://web-lab.example.com
  ingressClass: sluice
  ingressClassOverridden: false
  ingressName: shop-lab-web
  kind: http
  name: web
  port: 8080
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
- driverServiceName: secure
  fqdnSuffixOverridden: false
  hosts:
  - secure-lab.example.com
  humanReadableFqdn: secure-lab.example.com
  humanReadableUrl: https://secure-lab.example.com
  ingressClass: sluice
  ingressClassOverridden: false
  ingressName: shop-lab-secure
  kind: https
  name: secure
  port: 8443
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
- driverServiceName: api
  fqdnSuffixOverridden: false
  hosts: []
  humanReadableFqdn: api-lab.example.com
  humanReadableUrl: https://api-lab.example.com
  ingressClass: null
  ingressClassOverridden: false
  ingressName: null
  kind: http
  name: api
  port: 80
  primaryFqdn: shop-0123456789ab.example.com
  scope: internal
  tls: false
- driverServiceName: mqtt
  fqdnSuffixOverridden: false
  hosts: []
  humanReadableFqdn: mqtt-lab.example.com
  humanReadableUrl: https://mqtt-lab.example.com
  ingressClass: null
  ingressClassOverridden: false
  ingressName: null
  kind: tcp
  name: mqtt
  port: 1883
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
- driverServiceName: dns
  fqdnSuffixOverridden: false
  hosts: []
  humanReadableFqdn: dns-lab.example.com
  humanReadableUrl: https://dns-lab.example.com
  ingressClass: null
  ingressClassOverridden: false
  ingressName: null
  kind: udp
  name: dns
  port: 53
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
id: 0123456789ab
namespace: lab
primaryFqdn: shop-0123456789ab.example.com
serviceIngressOverrides: []
state: ""
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: dns
  name: dns
  namespace: lab
spec:
  ports:
  - name: udp
    port: 53
    protocol: UDP
    targetPort: 53
  selector:
    app: dns
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: secure
  name: secure
  namespace: lab
spec:
  ports:
  - appProtocol: https
    name: https
    port: 8443
    protocol: TCP
    targetPort: 8443
  selector:
    app: secure
  type: ClusterIP
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: secure-lab.example.com
    kubernetes.io/ingress.class: sluice
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: secure
  name: shop-lab-secure
  namespace: lab
spec:
  ingressClassName: sluice
  rules:
  - host: secure-lab.example.com
    http:
      paths:
      - backend:
          service:
            name: secure
            port:
              number: 8443
        path: /
        pathType: Prefix
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: web-lab.example.com,shop-0123456789ab.example.com
    kubernetes.io/ingress.class: sluice
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: web
  name: shop-lab-web
  namespace: lab
spec:
  ingressClassName: sluice
  rules:
  - host: web-lab.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
  - host: shop-0123456789ab.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
