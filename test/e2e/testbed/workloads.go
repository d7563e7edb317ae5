package testbed

// StartWorkloadControllers runs those that make, scale and list pods. No scheduler and no kubelet run.
func (c *Cluster) StartWorkloadControllers() {
	c.t.Helper()
	startProcess(c.t, c.dir, "kube-controller-manager", "--kubeconfig="+c.admin, "--leader-elect=false", "--secure-port=0",
		"--controllers=replicaset-controller,deployment-controller,horizontal-pod-autoscaler-controller,"+
			"endpointslice-controller,garbage-collector-controller,serviceaccount-controller",
		"--horizontal-pod-autoscaler-sync-period=1s", "--kube-api-qps=500", "--kube-api-burst=500")
}

// AdminKubeconfig returns the file of a credential that may do anything.
func (c *Cluster) AdminKubeconfig() string { return c.admin }
