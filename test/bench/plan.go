//go:build linux

package main

import (
	_ "embed"
	"slices"
)

// This file and comparisons.go are the benchmark as data. The files that they name are in templates/.

//go:embed ingresses/method.md
var ingressesMethod string

// program is a server and the way to start it.
type program struct {
	binary string
	// args may name the files, which are rendered into the working folder.
	args, files []string
	versionArgs []string
}

// contender is a program with one configuration.
type contender struct {
	// name is also what -proxies takes, in any case.
	name    string
	program program
	// variant names a template whose definitions fill the blocks of the program's files.
	variant string
	// relays says that it adds no forwarding fields, as a TCP proxy cannot.
	relays bool
	// hosts is the number of hosts over which its requests are spread, if they do not name its address.
	hosts int
	// extras is work that it must be seen to have done.
	extras extras
}

// extras is what the variants of Sluice do besides proxying.
type extras struct {
	metrics, accessLog bool
	// replyFields are the names of fields that it adds to each reply.
	replyFields []string
}

// comparison puts the same load on each contender. Its table gives the ratio of the first to the others.
type comparison struct {
	name       string
	workload   workload
	contenders []contender
	targets    []metricTarget
	method     method
}

// method is the way in which a comparison is measured.
type method int

const (
	// inTurn loads one contender after another.
	inTurn method = iota
	// together loads the contenders at the same time.
	together
	// idle weighs connections that wait for their next request.
	idle
	// transfer watches memory during one long reply.
	transfer
)

// metricTarget bounds a metric of one contender, divided by that of another if to is set.
type metricTarget struct {
	metric metric
	of, to contender
	bound  bound
}

// goBenchmark is a benchmark in a Go package.
type goBenchmark struct {
	name, pkg string
	// method opens its section of the report, and units are the columns.
	method  string
	units   []string
	targets []goTarget
	// iterations, if set, marks one that starts servers of its own, and loops that many times, once.
	iterations int
	// peers are the other proxies that it runs.
	peers []program
}

// goTarget bounds a figure of a Go benchmark.
type goTarget struct {
	// of names a sub-benchmark, or is empty for the worst. If to names one too, their ratio is bounded.
	of, to string
	unit   string
	bound  bound
}

// plan is what one run measures.
type plan struct {
	goBenchmarks []goBenchmark
	comparisons  []comparison
}

func fullPlan() plan {
	var (
		sluice = contender{name: "Sluice", program: program{
			binary: sluiceBinary, args: []string{"run", "-c", "sluice.hcl"},
			files: []string{"sluice.hcl"}, versionArgs: []string{"version"},
		}, extras: extras{metrics: true}}
		nginx   = contender{name: "nginx", program: nginxWith("nginx.conf")}
		haproxy = contender{name: "HAProxy", program: program{
			binary: "haproxy", args: []string{"-db", "-f", "haproxy.cfg"},
			files: []string{"haproxy.cfg"}, versionArgs: []string{"-v"},
		}}
		traefik = contender{name: "Traefik", program: program{
			binary: "traefik", args: []string{"--configFile=traefik.yaml"},
			files: []string{"traefik.yaml", "traefik-routes.yaml"}, versionArgs: []string{"version"},
		}}
		// Traefik calls fastProxy experimental, so it is shown but sets no target.
		traefikFast = contender{name: "Traefik-fastProxy", program: traefik.program, variant: "traefik-fast.yaml"}
		caddy       = contender{name: "Caddy", program: program{
			binary: "caddy", args: []string{"run", "--config", "Caddyfile"},
			files: []string{"Caddyfile"}, versionArgs: []string{"version"},
		}}
	)
	return plan{
		goBenchmarks: []goBenchmark{
			onOneCore("BenchmarkLookup", "./router", goTarget{unit: nsPerOp, bound: bound{under, 300}}),
			onOneCore("BenchmarkProxy", "./proxy", goTarget{unit: allocsPerOp, bound: bound{atMost, 0}}),
			replication(),
			ingresses(traefik.program),
			annotatedRoutes(),
			deployments(),
			tunnels(),
		},
		comparisons: slices.Concat(
			headlines(sluice, nginx, haproxy, traefik, traefikFast, caddy),
			shapes(sluice, nginx, haproxy),
			[]comparison{grpcComparison(sluice, traefik), tcpComparison(sluice.program, haproxy.program), hostsComparison(sluice)},
			overheads(sluice),
			memory(sluice, nginx, haproxy, traefik),
		),
	}
}

func onOneCore(name, pkg string, targets ...goTarget) goBenchmark {
	return goBenchmark{name: name, pkg: pkg, method: "In `" + pkg + "`, on one core.", units: benchmemUnits(), targets: targets}
}

func replication() goBenchmark {
	return goBenchmark{
		name: "BenchmarkReplication", pkg: "./test/bench/replication", iterations: 31,
		method:  "The time from sending a host to one replica until another serves it, over 31 writes. Both replicas and the store share all cores.",
		units:   []string{medianMillis, maxMillis},
		targets: []goTarget{{unit: medianMillis, bound: bound{atMost, 100}}},
	}
}

func ingresses(traefik program) goBenchmark {
	const small, large = "500/Sluice", "5000/Sluice"
	return goBenchmark{
		name: "BenchmarkIngresses", pkg: "./test/bench/ingresses", iterations: 31, peers: []program{traefik},
		method: ingressesMethod,
		units:  []string{routeMillis, podMillis, writeMillis, cpuPerChange, readySeconds, earlyMiB, residentMiB, peakMiB, roundsRun},
		targets: []goTarget{
			{of: large, unit: routeMillis, bound: bound{atMost, 25}},
			{of: large, unit: podMillis, bound: bound{atMost, 25}},
			{of: large, unit: readySeconds, bound: bound{atMost, 5}},
			{of: large, unit: residentMiB, bound: bound{atMost, 150}},
			// Work that grew with the cluster would make this 10.
			{of: large, to: small, unit: cpuPerChange, bound: bound{atMost, 1.5}},
		},
	}
}

// annotatedRoutes has the targets of [ingresses].
func annotatedRoutes() goBenchmark {
	b := ingresses(program{})
	b.name, b.peers = "BenchmarkAnnotatedRoutes", nil
	b.method = "As BenchmarkIngresses, with `compatibility = \"ingress-nginx\"` and ten annotations on every Ingress: a regular expression with a rewrite, " +
		"a body size, a timeout, affinity, source ranges, a rate limit, CORS with an origin of its own, and a snippet of its own."
	return b
}

func deployments() goBenchmark {
	return goBenchmark{
		name: "BenchmarkDeployments", pkg: "./test/bench/deployments", iterations: 31,
		method: "1,000 deployments of 3 external services, with their Services and ConfigMaps, are applied at once: 7,000 objects. " +
			"Then 31 overrides are timed until their Ingress has changed. Last, Sluice is restarted, and the API server's metrics count its writes to those kinds. " +
			"Sluice, Redis, etcd and the API server share all cores.",
		units: []string{convergeSeconds, medianMillis, maxMillis, idleWrites},
		targets: []goTarget{
			{unit: convergeSeconds, bound: bound{atMost, 60}},
			{unit: maxMillis, bound: bound{atMost, 1000}},
			{unit: idleWrites, bound: bound{atMost, 0}},
		},
	}
}

func tunnels() goBenchmark {
	const oneTunnel, streams = "Gbit/s", "streams"
	return goBenchmark{
		name: "BenchmarkTunnels", pkg: "./test/bench/tunnels", iterations: 5,
		method: "Two replicas of a hub share a Redis, and each has a node. 500 Services are applied at once, and timed until all are ready and have answered at all four routers. " +
			"Then 1,000 connections are opened at once from node to node, and counted if each has 64 KiB of its own echoed. " +
			"Last, one connection sends 512 MiB: directly, through one tunnel, and relayed from node to node through three. These are medians of 5. All processes share all cores.",
		units: []string{convergeSeconds, streams, "direct-Gbit/s", oneTunnel, "relayed-Gbit/s"},
		targets: []goTarget{
			{unit: convergeSeconds, bound: bound{atMost, 10}},
			{unit: streams, bound: bound{atLeast, 1000}},
			{unit: oneTunnel, bound: bound{atLeast, 1}},
		},
	}
}

// backend is the upstream of every contender.
func (w workload) backend() contender {
	if w.grpc {
		return contender{name: "backend", relays: true, program: program{
			binary: selfBinary, args: []string{childCommand, grpcBackendRole, "address.txt"}, files: []string{"address.txt"},
		}}
	}
	return contender{name: "backend", program: nginxWith("backend.conf", "reply.txt"), relays: true}
}

func nginxWith(files ...string) program {
	return program{
		binary: "nginx", args: []string{"-p", "./", "-e", "stderr", "-c", files[0]},
		files: files, versionArgs: []string{"-v"},
	}
}
