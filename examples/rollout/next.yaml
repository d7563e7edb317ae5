# A clone needs only what differs.
apiVersion: sluice/v1
kind: ServerGroup
metadata: {name: shop-prod}
spec:
  template:
    spec:
      containers:
        - name: shop
          env: [{name: GREETING, value: second version}]
