openapi: 3.0.3
info:
  title: Sluice admin API
  version: v1
  description: Secrets are redacted in every read. A request body holds at most 4 MiB.
security: [{token: []}, {sessionCookie: [], sessionProof: []}]
paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process is alive
      security: []
      responses:
        "200":
          description: It is
          content:
            text/plain: {schema: {type: string}}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether it should get traffic
      security: []
      responses:
        "200":
          description: It should
          content:
            text/plain: {schema: {type: string}}
        "503":
          description: It is starting or stopping
          content:
            text/plain: {schema: {type: string}}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      responses:
        "200":
          description: The metrics
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/session:
    get:
      operationId: getSession
      summary: What the caller may do
      responses:
        "200":
          description: Its rights
          content:
            application/json: {schema: {$ref: "#/components/schemas/Session"}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: logIn
      summary: Starts a browser's session, with either token
      security: [{token: []}]
      responses:
        "200":
          description: The proof, and a cookie
          content:
            application/json: {schema: {$ref: "#/components/schemas/Session"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: logOut
      summary: Removes the cookie
      security: []
      responses:
        "200":
          description: It is removed
          content:
            application/json: {schema: {$ref: "#/components/schemas/Session"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/status:
    get:
      operationId: getStatus
      summary: Listeners, sources, conflicts, skipped routes, the store and the replicas
      responses:
        "200":
          description: The current state
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/hosts:
    get:
      operationId: listHosts
      summary: The hosts that are being served, from every source
      parameters:
        - {name: name, in: query, description: A name or an alias, schema: {type: string}}
        - {name: search, in: query, description: "Words that must all be in its names, source, origins, paths or upstreams", schema: {type: string}}
        - {name: unhealthy, in: query, description: "Only those with a fault, an upstream that is down, or a backend without any", schema: {type: boolean}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The current state
          content:
            application/json: {schema: {$ref: "#/components/schemas/HostList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/certificates:
    get:
      operationId: listCertificates
      summary: The state of each name's certificate
      responses:
        "200":
          description: The current state
          content:
            application/json: {schema: {$ref: "#/components/schemas/CertificateList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/replicas:
    get:
      operationId: listReplicas
      summary: The processes that share the store, each asked for its revision
      responses:
        "200":
          description: The current state
          content:
            application/json: {schema: {$ref: "#/components/schemas/ReplicaList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/replica:
    get:
      operationId: getReplica
      summary: This process alone, which other replicas may ask for too
      responses:
        "200":
          description: The current state
          content:
            application/json: {schema: {$ref: "#/components/schemas/Replica"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/stats:
    get:
      operationId: getStats
      summary: This replica's rates and percentiles
      parameters:
        - {$ref: "#/components/parameters/window"}
      responses:
        "200":
          description: The traffic of the window
          content:
            application/json: {schema: {$ref: "#/components/schemas/Stats"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/stats/stream:
    get:
      operationId: streamStats
      summary: The same, once a second
      parameters:
        - {$ref: "#/components/parameters/window"}
      responses:
        "200":
          description: Server-sent events whose data is a Stats object
          content:
            text/event-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/stats/series:
    get:
      operationId: getSeries
      summary: This replica's rates and percentiles, in at most 60 steps of time
      parameters:
        - {$ref: "#/components/parameters/window"}
        - {name: host, in: query, description: "Without it, all together", schema: {type: string}}
      responses:
        "200":
          description: The traffic of the window
          content:
            application/json: {schema: {$ref: "#/components/schemas/Series"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/explain:
    get:
      operationId: explain
      summary: What would serve a URL, and which candidates lost
      parameters:
        - {name: url, in: query, required: true, schema: {type: string}}
        - {name: method, in: query, schema: {type: string, default: GET}}
        - {name: header, in: query, description: "Name: value", schema: {type: array, items: {type: string}}}
      responses:
        "200":
          description: The explanation
          content:
            application/json: {schema: {$ref: "#/components/schemas/Explanation"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/routes:
    get:
      operationId: listRoutes
      summary: The hosts in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/RouteList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/routes/{host}:
    get:
      operationId: getRoute
      summary: One host of the store
      parameters:
        - {$ref: "#/components/parameters/host"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {name: format, in: query, schema: {type: string, enum: [text, manifest], default: text}}
      responses:
        "200":
          description: The inside of its block in the syntax that it was written in, or its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            text/plain: {schema: {type: string}}
            application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Route"}, {$ref: "#/components/schemas/HostBlock"}]}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putRoute
      summary: Store the inside of a host block
      parameters:
        - {$ref: "#/components/parameters/host"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          text/plain: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/HostBlock"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteRoute
      summary: Remove a host from the store
      parameters:
        - {$ref: "#/components/parameters/host"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/clusters:
    get:
      operationId: listClusters
      summary: The clusters in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/ClusterList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/clusters/{name}:
    get:
      operationId: getCluster
      summary: One cluster
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: Its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Cluster"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putCluster
      summary: Store the manifest of one cluster
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/Cluster"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteCluster
      summary: Remove one cluster that is not in use
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/environments:
    get:
      operationId: listEnvironments
      summary: The environments in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/EnvironmentList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/environments/{name}:
    get:
      operationId: getEnvironment
      summary: One environment
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: Its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Environment"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putEnvironment
      summary: Store the manifest of one environment
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/Environment"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteEnvironment
      summary: Remove one environment that is not in use
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/drivers:
    get:
      operationId: listDrivers
      summary: The drivers in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/DriverList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/drivers/{name}:
    get:
      operationId: getDriver
      summary: One driver
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: Its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Driver"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putDriver
      summary: Store the manifest of one driver
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/Driver"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteDriver
      summary: Remove one driver that is not in use
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/deployments:
    get:
      operationId: listDeployments
      summary: The deployments in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/DeploymentList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/deployments/{name}:
    get:
      operationId: getDeployment
      summary: One deployment
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: Its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Deployment"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putDeployment
      summary: Store the manifest of one deployment
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/Deployment"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteDeployment
      summary: Remove one deployment, with its Kubernetes objects
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/deployments/{name}/config:
    put:
      operationId: updateDeployment
      summary: Replace the whole of a deployment's config
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/DeploymentConfig"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/deployments/{name}/version:
    put:
      operationId: updateDeploymentVersion
      summary: Move a deployment to another version of its driver
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/VersionChange"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/services:
    get:
      operationId: listServices
      summary: The TCP services in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/ServiceList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/services/{name}:
    get:
      operationId: getService
      summary: One service
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: Its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Service"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putService
      summary: Store the manifest of one service
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/Service"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteService
      summary: Remove one service, with its listeners, its connector and its Kubernetes Service
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/services/{name}/reconcile:
    post:
      operationId: reconcileService
      summary: Provision one service again, with all its attempts
      parameters:
        - {$ref: "#/components/parameters/name"}
      responses:
        "200":
          description: It is pending again
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/nodes:
    get:
      operationId: listNodes
      summary: The nodes in the store
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/NodeList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/nodes/{name}:
    get:
      operationId: getNode
      summary: One node
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: Its manifest
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Node"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putNode
      summary: Store the manifest of one node
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/Node"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          headers: {ETag: {schema: {type: string}}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteNode
      summary: Remove one node, and cut it off
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/replica/traffic:
    get:
      operationId: getTraffic
      summary: What this replica sends to the pods of some Kubernetes Services
      parameters:
        - {$ref: "#/components/parameters/services"}
      responses:
        "200":
          description: Those that a route leads to
          content:
            application/json: {schema: {$ref: "#/components/schemas/Traffic"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/servergroups:
    get:
      operationId: listServerGroups
      summary: The server groups, with their pods and their rates
      parameters:
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
      responses:
        "200":
          description: Their manifests, without templates
          content:
            application/json: {schema: {$ref: "#/components/schemas/ServerGroupList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/servergroups/{name}:
    get:
      operationId: getServerGroup
      summary: One server group
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
      responses:
        "200":
          description: Its manifest, without its template
          content:
            application/json: {schema: {$ref: "#/components/schemas/ServerGroup"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putServerGroup
      summary: Always refused, as a group is made by an operation
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
        - {$ref: "#/components/parameters/dryRun"}
      responses:
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteServerGroup
      summary: Always refused, as a group is destroyed by an operation
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
        - {$ref: "#/components/parameters/dryRun"}
      responses:
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/loadbalancers:
    get:
      operationId: listLoadBalancers
      summary: The load balancers
      parameters:
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
      responses:
        "200":
          description: Their manifests
          content:
            application/json: {schema: {$ref: "#/components/schemas/LoadBalancerList"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/loadbalancers/{name}:
    get:
      operationId: getLoadBalancer
      summary: One load balancer
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
      responses:
        "200":
          description: Its manifest
          content:
            application/json: {schema: {$ref: "#/components/schemas/LoadBalancer"}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putLoadBalancer
      summary: Create or edit one load balancer
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/LoadBalancer"}}
      responses:
        "200":
          description: It was configured or is unchanged, or this was a dry run
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        "201":
          description: It was created
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteLoadBalancer
      summary: Remove one load balancer, and leave its pods as they are
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
      responses:
        "200":
          description: It was deleted
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/operations:
    get:
      operationId: listOperations
      summary: The rollout operations that are remembered
      parameters:
        - {$ref: "#/components/parameters/account"}
        - {$ref: "#/components/parameters/namespace"}
      responses:
        "200":
          description: From the oldest
          content:
            application/json: {schema: {$ref: "#/components/schemas/OperationList"}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: startOperation
      summary: Plan a rollout operation, and start it
      parameters:
        - {$ref: "#/components/parameters/dryRun"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {$ref: "#/components/schemas/OperationRequest"}}
      responses:
        "200":
          description: The steps of a dry run
          content:
            application/json: {schema: {$ref: "#/components/schemas/Operation"}}
        "201":
          description: It was stored, and a replica carries it out
          content:
            application/json: {schema: {$ref: "#/components/schemas/Operation"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/operations/{id}:
    get:
      operationId: getOperation
      summary: How far one operation has come
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "200":
          description: It, with its steps
          content:
            application/json: {schema: {$ref: "#/components/schemas/Operation"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/operations/{id}/cancel:
    post:
      operationId: cancelOperation
      summary: Stop one operation, and undo what can be
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "200":
          description: It is about to stop
          content:
            application/json: {schema: {$ref: "#/components/schemas/Operation"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/apply:
    post:
      operationId: apply
      summary: Store all the manifests of the body, or none
      parameters:
        - {$ref: "#/components/parameters/dryRun"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {type: object, description: A manifest of any kind or a list of them, additionalProperties: true}}
      responses:
        "200":
          description: What became of each
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/openapi.json:
    get:
      operationId: getDescription
      summary: This description
      responses:
        "200":
          description: OpenAPI 3.0
          content:
            application/json: {schema: {type: object, additionalProperties: true}}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The read-only token opens GET alone.}
    sessionCookie: {type: apiKey, in: cookie, name: sluice_session, description: 'Set by a login. Its name ends with the port of the Host field, if that has one.'}
    sessionProof: {type: apiKey, in: header, name: Sluice-Proof, description: Returned by the same login}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    account: {name: account, in: query, description: 'Without it, a read covers all, and a write takes "default"', schema: {type: string}}
    namespace: {name: namespace, in: query, description: Likewise, schema: {type: string}}
    services: {name: services, in: query, description: 'Their UIDs, with commas between them', schema: {type: string}}
    host: {name: host, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, description: A driver is NAME@VERSION. A deployment may be its id., schema: {type: string}}
    window: {name: window, in: query, description: A duration, schema: {type: string, default: 1m}}
    dryRun: {name: dryRun, in: query, description: Check but do not store, schema: {type: boolean}}
    ifMatch: {name: If-Match, in: header, description: The ETag that was read, schema: {type: string}}
    ifNoneMatch: {name: If-None-Match, in: header, description: Only create, schema: {type: string, enum: ["*"]}}
  responses:
    Refusal:
      description: The request was refused
      content:
        application/json: {schema: {$ref: "#/components/schemas/Refusal"}}
  schemas:
    Session:
      type: object
      required: [canWrite]
      properties:
        canWrite: {type: boolean}
        proof: {type: string, description: Only in the answer to a login}
    Source: {type: string, enum: [file, docker, kubernetes, store]}
    HostBlock: {type: object, description: The inside of a host block in HCL's JSON syntax, additionalProperties: true}
    Status:
      type: object
      required: [version, ready, listeners, sources, conflicts, store, replicas]
      properties:
        version: {type: string}
        ready: {type: boolean}
        listeners: {type: array, items: {$ref: "#/components/schemas/Listener"}}
        sources: {type: array, items: {$ref: "#/components/schemas/SourceStatus"}}
        conflicts: {type: array, items: {$ref: "#/components/schemas/Conflict"}}
        store: {$ref: "#/components/schemas/Store"}
        replicas: {type: array, items: {$ref: "#/components/schemas/Replica"}}
        warnings: {type: array, items: {type: string}}
    Listener:
      type: object
      required: [protocol, address]
      properties:
        protocol: {type: string}
        address: {type: string}
    SourceStatus:
      type: object
      required: [name, synced, degraded, hosts, problems]
      properties:
        name: {$ref: "#/components/schemas/Source"}
        synced: {type: boolean}
        degraded: {type: boolean}
        revision: {type: integer}
        lastContact: {type: string, format: date-time}
        hosts: {type: integer}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Problem:
      type: object
      required: [origin, message]
      properties:
        origin: {type: string}
        message: {type: string}
    Conflict:
      type: object
      required: [name, winner, loser]
      properties:
        name: {type: string}
        winner: {$ref: "#/components/schemas/Claim"}
        loser: {$ref: "#/components/schemas/Claim"}
    Claim:
      type: object
      required: [source, origin]
      properties:
        source: {$ref: "#/components/schemas/Source"}
        origin: {type: string}
    Store:
      type: object
      required: [url, revision]
      properties:
        url: {type: string}
        identity: {type: string}
        revision: {type: integer}
        error: {type: string}
    Replica:
      type: object
      required: [id, version, started, revision, ready, inFlight]
      properties:
        id: {type: string}
        version: {type: string}
        address: {type: string}
        hubAddress: {type: string}
        started: {type: string, format: date-time}
        revision: {type: integer}
        ready: {type: boolean}
        inFlight: {type: integer}
        self: {type: boolean}
        error: {type: string}
    ReplicaList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Replica"}}
        warnings: {type: array, items: {type: string}}
    HostList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Host"}}
        total: {type: integer, description: "How many fit, before offset and limit"}
    CertificateList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Certificate"}}
    Host:
      type: object
      required: [name, source, origin, tls, locations]
      properties:
        name: {type: string}
        aliases: {type: array, items: {type: string}}
        source: {$ref: "#/components/schemas/Source"}
        origin: {type: string}
        listen: {type: array, items: {type: string}}
        tls: {type: string}
        tcp: {type: boolean}
        fault: {type: string}
        locations: {type: array, items: {$ref: "#/components/schemas/Location"}}
    Location:
      type: object
      required: [name, origin, blocks, backends]
      properties:
        name: {type: string}
        origin: {type: string}
        namespace: {type: string}
        fault: {type: string}
        blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
        backends: {type: array, items: {$ref: "#/components/schemas/Backend"}}
        allowHTTP: {type: boolean}
        unlogged: {type: boolean}
        errorPages: {$ref: "#/components/schemas/ErrorPages"}
    ErrorPages:
      type: object
      required: [statuses, backend]
      properties:
        statuses: {type: array, items: {type: integer}}
        backend: {$ref: "#/components/schemas/Backend"}
    Block:
      type: object
      required: [name, priority]
      properties:
        name: {type: string}
        priority: {type: integer}
        inherited: {type: boolean}
    Backend:
      type: object
      required: [id, weight, balance, upstreams]
      properties:
        steered: {type: boolean}
        backup: {type: boolean}
        id: {type: string}
        group: {type: string}
        weight: {type: integer}
        balance: {type: string}
        upstreams: {type: array, items: {$ref: "#/components/schemas/Upstream"}}
    Upstream:
      type: object
      required: [address, healthy, inFlight]
      properties:
        address: {type: string}
        healthy: {type: boolean}
        inFlight: {type: integer}
    Explanation:
      type: object
      required: [url, path, outcome, losers]
      properties:
        url: {type: string}
        path: {type: string}
        outcome: {type: string}
        status: {type: integer}
        host: {$ref: "#/components/schemas/Host"}
        location: {$ref: "#/components/schemas/Location"}
        captures: {type: object, additionalProperties: {type: string}}
        losers: {type: array, items: {$ref: "#/components/schemas/Loser"}}
    Loser:
      type: object
      required: [kind, name, source, origin, reason]
      properties:
        kind: {type: string}
        name: {type: string}
        source: {$ref: "#/components/schemas/Source"}
        origin: {type: string}
        reason: {type: string}
    Certificate:
      type: object
      required: [name, kind, state]
      properties:
        name: {type: string}
        kind: {type: string}
        state: {type: string}
        issuer: {type: string}
        serial: {type: string}
        notBefore: {type: string, format: date-time}
        notAfter: {type: string, format: date-time}
        nextAttempt: {type: string, format: date-time}
        failures: {type: integer}
        error: {type: string}
    Stats:
      type: object
      required: [at, windowSeconds, inFlight, total, hosts]
      properties:
        at: {type: string, format: date-time}
        windowSeconds: {type: number}
        inFlight: {type: integer}
        total: {$ref: "#/components/schemas/Rates"}
        hosts: {type: array, items: {$ref: "#/components/schemas/HostRates"}}
    Series:
      type: object
      required: [start, stepSeconds, points, total]
      properties:
        start: {type: string, format: date-time}
        stepSeconds: {type: number}
        points: {type: array, items: {$ref: "#/components/schemas/Rates"}}
        total: {$ref: "#/components/schemas/Rates"}
    Rates:
      type: object
      required: [requestsPerSecond, clientErrorsPerSecond, serverErrorsPerSecond, p50Millis, p90Millis, p99Millis]
      properties:
        requestsPerSecond: {type: number}
        clientErrorsPerSecond: {type: number}
        serverErrorsPerSecond: {type: number}
        p50Millis: {type: number}
        p90Millis: {type: number}
        p99Millis: {type: number}
    HostRates:
      type: object
      required: [host, requestsPerSecond, clientErrorsPerSecond, serverErrorsPerSecond, p50Millis, p90Millis, p99Millis]
      properties:
        host: {type: string}
        requestsPerSecond: {type: number}
        clientErrorsPerSecond: {type: number}
        serverErrorsPerSecond: {type: number}
        p50Millis: {type: number}
        p90Millis: {type: number}
        p99Millis: {type: number}
    Route:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/RouteSpec"}
        status: {$ref: "#/components/schemas/RouteStatus"}
    Metadata:
      type: object
      required: [name]
      properties:
        name: {type: string}
        namespace: {type: string}
        tags: {type: array, items: {type: string}, description: Only for a Service}
        resourceVersion: {type: string}
    RouteSpec:
      type: object
      required: [hcl]
      properties:
        hcl: {type: string}
    RouteStatus:
      type: object
      required: [state]
      properties:
        state: {type: string, enum: [served, pending, shadowed, invalid]}
        problems: {type: array, items: {type: string}}
    RouteList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Route"}}
        warnings: {type: array, items: {type: string}}
    Cluster:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [Cluster]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/ClusterSpec"}
        status: {$ref: "#/components/schemas/Usage"}
    ClusterList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Cluster"}}
        warnings: {type: array, items: {type: string}}
    Environment:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [Environment]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/EnvironmentSpec"}
        status: {$ref: "#/components/schemas/Usage"}
    EnvironmentList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Environment"}}
        warnings: {type: array, items: {type: string}}
    Driver:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [Driver]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/DriverSpec"}
        status: {$ref: "#/components/schemas/Usage"}
    DriverList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Driver"}}
        warnings: {type: array, items: {type: string}}
    Deployment:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [Deployment]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/DeploymentSpec"}
        status: {$ref: "#/components/schemas/DeploymentStatus"}
    DeploymentList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Deployment"}}
        warnings: {type: array, items: {type: string}}
    ClusterSpec:
      type: object
      properties:
        config: {$ref: "#/components/schemas/ClusterConfig"}
    ClusterConfig:
      type: object
      description: A missing or null setting is inherited. A name in snake_case may be written in camelCase.
      properties: &settings
        ingress_class: {type: string, nullable: true}
        fqdn_suffix: {type: string, nullable: true}
        ip_whitelist: {type: array, nullable: true, items: {type: string}}
        external_url_scheme: {type: string, nullable: true, enum: [http, https, null]}
        external_url_port: {type: integer, nullable: true}
        cloudflare_proxied: {type: boolean, nullable: true}
        components: {description: Kept but not read}
        env_vars: {description: Kept but not read}
    EnvironmentSpec:
      type: object
      properties:
        cluster: {type: string, default: default}
        namespace: {type: string}
        config: {$ref: "#/components/schemas/EnvironmentConfig"}
    EnvironmentConfig:
      type: object
      properties:
        <<: *settings
        dedicated_ingress: {type: object, nullable: true, properties: {class: {type: string}}}
    DriverSpec:
      type: object
      required: [version]
      properties:
        version: {type: string}
        services: {type: array, items: {$ref: "#/components/schemas/DriverService"}}
        values: {type: object, additionalProperties: {type: string}}
    DriverService:
      type: object
      required: [name, scope, kind, port]
      properties:
        name: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        kind: {$ref: "#/components/schemas/ServiceKind"}
        port: {type: integer}
        selector: {type: object, additionalProperties: {type: string}}
    Scope: {type: string, enum: [internal, external]}
    ServiceKind: {type: string, enum: [http, https, tcp, udp]}
    DeploymentSpec:
      type: object
      required: [driver, version, environment]
      properties:
        driver: {type: string}
        version: {type: string}
        environment: {type: string}
        config: {$ref: "#/components/schemas/DeploymentConfig"}
    DeploymentConfig:
      type: object
      properties:
        <<: *settings
        service_names: {type: object, additionalProperties: {type: string}}
        services: {type: array, items: {$ref: "#/components/schemas/Override"}}
    Override:
      type: object
      required: [name]
      properties:
        name: {type: string}
        ingress_class: {type: string, nullable: true}
        fqdn_suffix: {type: string, nullable: true}
        tls: {type: boolean, nullable: true}
    VersionChange:
      type: object
      required: [version]
      properties:
        version: {type: string}
        config: {$ref: "#/components/schemas/DeploymentConfig"}
    Usage:
      type: object
      required: [usedBy]
      properties:
        usedBy: {type: array, items: {type: string}}
    DeploymentStatus:
      type: object
      required: [id, state, namespace, serviceIngressOverrides, deployedServices]
      properties:
        id: {type: string}
        state: {type: string, enum: [pending, ready, failing]}
        namespace: {type: string}
        primaryFqdn: {type: string, nullable: true}
        serviceIngressOverrides: {type: array, items: {$ref: "#/components/schemas/OverrideStatus"}}
        deployedServices: {type: array, items: {$ref: "#/components/schemas/DeployedService"}}
        values: {type: object, additionalProperties: {type: string}}
        problems: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
    OverrideStatus:
      type: object
      required: [name]
      properties:
        name: {type: string}
        ingressClass: {type: string, nullable: true}
        fqdnSuffix: {type: string, nullable: true}
        tls: {type: boolean, nullable: true}
    DeployedService:
      type: object
      required: [driverServiceName, name, scope, kind, port, ingressClassOverridden, hosts, tls, fqdnSuffixOverridden]
      properties:
        driverServiceName: {type: string}
        name: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        kind: {$ref: "#/components/schemas/ServiceKind"}
        port: {type: integer}
        ingressName: {type: string, nullable: true}
        ingressClass: {type: string, nullable: true}
        ingressClassOverridden: {type: boolean}
        hosts: {type: array, items: {type: string}}
        tls: {type: boolean}
        humanReadableFqdn: {type: string, nullable: true}
        humanReadableUrl: {type: string, nullable: true}
        fqdnSuffixOverridden: {type: boolean}
        primaryFqdn: {type: string, nullable: true}
    Service:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [Service]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/ServiceSpec"}
        status: {$ref: "#/components/schemas/ServiceStatus"}
    ServiceList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Service"}}
        warnings: {type: array, items: {type: string}}
    Node:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [Node]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/NodeSpec"}
        status: {$ref: "#/components/schemas/NodeStatus"}
    NodeList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Node"}}
        warnings: {type: array, items: {type: string}}
    ServiceSpec:
      type: object
      required: [type, resource, targetPort]
      properties:
        type: {type: string, enum: [microservice, agent, k8s, external], description: It cannot change}
        resource: {type: string, description: "PROJECT/SERVICE or a node, both stored by id, or else a DNS name or an IP address"}
        targetPort: {type: integer}
        defaultBridge: {type: string, description: "default-router, or an interior node; it cannot change"}
        servicePort: {type: integer}
        k8sType: {type: string, enum: [LoadBalancer, ClusterIP, NodePort]}
    ServiceStatus:
      type: object
      required: [bridgePort, serviceEndpoint, provisioningStatus, provisioningError, resourceName, connector, listeners]
      properties:
        bridgePort: {type: integer}
        serviceEndpoint: {type: string}
        provisioningStatus: {type: string, enum: [pending, ready, failed]}
        provisioningError: {type: string}
        waitingFor: {type: string}
        resourceName: {type: string}
        connector: {$ref: "#/components/schemas/Connector"}
        listeners: {type: array, items: {type: string}}
    Connector:
      type: object
      required: [address, site, host, port, processId]
      properties:
        address: {type: string}
        site: {type: string}
        host: {type: string}
        port: {type: integer}
        processId: {type: string}
    NodeSpec:
      type: object
      properties:
        tags: {type: array, nullable: true, items: {type: string}, description: "Unless it is null, it replaces the node's own"}
    NodeStatus:
      type: object
      required: [id, state, tags]
      properties:
        id: {type: string}
        state: {type: string, enum: [connected, disconnected, expected, unknown]}
        tags: {type: array, items: {type: string}}
        version: {type: string}
        routerMode: {type: string, enum: [edge, interior, none]}
        upstreamRouters: {type: array, items: {type: string}}
        joined: {type: string, format: date-time}
        since: {type: string, format: date-time}
        address: {type: string}
        replica: {type: string}
        microservices: {type: array, items: {$ref: "#/components/schemas/Microservice"}}
        problems: {type: array, items: {type: string}}
    Microservice:
      type: object
      required: [name, id]
      properties:
        name: {type: string}
        id: {type: string}
    ServerGroup:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [ServerGroup]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/ServerGroupSpec"}
        status: {$ref: "#/components/schemas/ServerGroupStatus"}
    ServerGroupList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/ServerGroup"}}
        warnings: {type: array, items: {type: string}}
    LoadBalancer:
      type: object
      required: [apiVersion, kind, metadata, spec]
      properties:
        apiVersion: {type: string}
        kind: {type: string, enum: [LoadBalancer]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        spec: {$ref: "#/components/schemas/LoadBalancerSpec"}
        status: {$ref: "#/components/schemas/LoadBalancerStatus"}
    LoadBalancerList:
      type: object
      required: [apiVersion, kind, items]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/LoadBalancer"}}
        warnings: {type: array, items: {type: string}}
    ServerGroupSpec:
      type: object
      properties:
        account: {type: string}
        namespace: {type: string}
        replicas: {type: integer}
        loadBalancers: {type: array, items: {type: string}}
        strategy: {type: string, enum: [none, blue-green, highlander, rolling]}
        keep: {type: integer}
        readyTimeout: {type: string, description: A duration such as 90s}
        drainTimeout: {type: string, description: A duration such as 90s}
        watch: {$ref: "#/components/schemas/Watch"}
        template: {type: object, additionalProperties: true, description: A pod template of Kubernetes}
    Watch:
      type: object
      required: [period]
      properties:
        period: {type: string, description: A duration such as 90s}
        maxErrorPercent: {type: number}
        minRequests: {type: integer}
    ServerGroupStatus:
      type: object
      required: [cluster, version, created, images, enabled, ready, instances]
      properties:
        cluster: {type: string}
        version: {type: string}
        created: {type: string, format: date-time}
        images: {type: array, items: {type: string}}
        enabled: {type: boolean}
        superseded: {type: boolean, description: "An earlier version of a Deployment, which cannot be enabled or resized"}
        failed: {type: boolean}
        ready: {type: integer}
        instances: {type: array, items: {$ref: "#/components/schemas/Instance"}}
        rates: {$ref: "#/components/schemas/GroupRates"}
        lastSeen: {type: string, format: date-time, description: Set while the API server cannot be reached}
    GroupRates:
      type: object
      required: [requestsPerSecond, errorsPerSecond, inFlight]
      properties:
        requestsPerSecond: {type: number}
        errorsPerSecond: {type: number}
        inFlight: {type: integer}
    Instance:
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        address: {type: string}
        node: {type: string}
        state: {type: string, enum: [ready, not-ready, terminating, unknown]}
        reason: {type: string}
    LoadBalancerSpec:
      type: object
      required: [ports]
      properties:
        account: {type: string}
        namespace: {type: string}
        type: {type: string, enum: [ClusterIP, NodePort, LoadBalancer]}
        ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
        clusterIP: {type: string}
        sessionAffinity: {type: string}
        externalTrafficPolicy: {type: string}
        loadBalancerClass: {type: string}
        loadBalancerSourceRanges: {type: array, items: {type: string}}
        annotations: {type: object, additionalProperties: {type: string}}
    Port:
      type: object
      required: [port]
      properties:
        name: {type: string}
        protocol: {type: string}
        appProtocol: {type: string}
        port: {type: integer}
        targetPort: {anyOf: [{type: string}, {type: integer}]}
        nodePort: {type: integer}
    LoadBalancerStatus:
      type: object
      required: [enabled, disabled]
      properties:
        clusterIP: {type: string}
        addresses: {type: array, items: {type: string}}
        enabled: {type: array, items: {type: string}}
        disabled: {type: array, items: {type: string}}
    OperationRequest:
      type: object
      required: [type, name]
      properties:
        type: {type: string, enum: [deploy, clone, resize, rollback, enable, disable, destroy, terminate, apply-load-balancer, delete-load-balancer]}
        name: {type: string, description: "A cluster for deploy and rollback, a pod for terminate, a load balancer, or else a group"}
        account: {type: string}
        namespace: {type: string}
        spec: {$ref: "#/components/schemas/ServerGroupSpec"}
        cluster: {type: string, description: For a clone that goes to another}
        replicas: {type: integer}
        maxReplicas: {type: integer, description: "The upper bound of an autoscaler, whose lower one is replicas"}
        to: {type: string, description: The group of a rollback}
        loadBalancer: {$ref: "#/components/schemas/LoadBalancerSpec"}
        force: {type: boolean}
        readyTimeout: {type: string, description: A duration such as 90s}
        drainTimeout: {type: string, description: A duration such as 90s}
    Operation:
      type: object
      required: [id, type, name, state, steps, created]
      properties:
        id: {type: string}
        type: {type: string, enum: [deploy, clone, resize, rollback, enable, disable, destroy, terminate, apply-load-balancer, delete-load-balancer]}
        name: {type: string}
        account: {type: string}
        namespace: {type: string}
        group: {type: string}
        state: {type: string, enum: [pending, running, succeeded, failed, rolled-back]}
        error: {type: string}
        warnings: {type: array, items: {type: string}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        runner: {type: string}
        cancelled: {type: boolean}
        created: {type: string, format: date-time}
        ended: {type: string, format: date-time}
    Step:
      type: object
      required: [text, state]
      properties:
        text: {type: string}
        state: {type: string, enum: [pending, running, succeeded, failed, skipped]}
        waitingFor: {type: string}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time}
    OperationList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Operation"}}
    Traffic:
      type: object
      required: [replica, services]
      properties:
        replica: {type: string}
        services: {type: object, additionalProperties: {$ref: "#/components/schemas/ServiceTraffic"}}
    ServiceTraffic:
      type: object
      required: [byPod, byClusterIP]
      properties:
        byPod: {type: boolean}
        byClusterIP: {type: boolean}
        pods: {type: object, additionalProperties: {$ref: "#/components/schemas/PodTraffic"}}
    PodTraffic:
      type: object
      required: [routed, usable, inFlight, requests, errors]
      properties:
        routed: {type: boolean}
        usable: {type: boolean}
        inFlight: {type: integer}
        requests: {type: integer}
        errors: {type: integer}
    Preview:
      type: object
      required: [kind, namespace, name, result]
      properties:
        kind: {type: string}
        namespace: {type: string}
        name: {type: string}
        result: {type: string, enum: [created, configured, unchanged, deleted]}
        object: {type: object, additionalProperties: true}
        diff: {type: string}
    Outcome:
      type: object
      required: [revision, results, warnings]
      properties:
        revision: {type: integer}
        dryRun: {type: boolean}
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
        warnings: {type: array, items: {type: string}}
        affected: {type: array, items: {type: string}}
        objects: {type: array, items: {$ref: "#/components/schemas/Preview"}}
    Result:
      type: object
      required: [kind, name, result]
      properties:
        kind: {type: string}
        name: {type: string}
        result: {type: string, enum: [created, configured, unchanged, deleted, reconciling]}
        resourceVersion: {type: string}
    Refusal:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    Error:
      type: object
      required: [code, message, details]
      properties:
        code: {type: string}
        message: {type: string}
        details: {$ref: "#/components/schemas/Details"}
    Details:
      type: object
      required: [reason]
      properties:
        document: {type: integer}
        line: {type: integer}
        object: {type: string}
        field: {type: string}
        service: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        kind: {$ref: "#/components/schemas/ServiceKind"}
        suggestion: {type: string}
        reason: {type: string}
