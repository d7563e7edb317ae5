//go:build linux

package main

import _ "embed"

// This file is the benchmark as data. The files that it names are in templates/.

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
	// extras is work that it must be seen to have done.
	extras extras
}

// extras is what the variants of Sluice do besides proxying.
type extras struct {
	metrics, accessLog bool
	// replyFields are the names of fields that it adds to each reply.
	replyFields []string
}

// workload is the traffic of a comparison.
type workload struct {
	tls, http2 bool
	// streams is the number of requests in flight on an HTTP/2 connection.
	connections, streams int
	replySize            int
}

// comparison puts the same load on each contender. Its table gives the ratio of the first to the others.
type comparison struct {
	name       string
	workload   workload
	contenders []contender
	targets    []ratioTarget
	// together loads the contenders at the same time instead of in turn.
	together bool
}

// ratioTarget bounds a metric of one contender, divided by that of another.
type ratioTarget struct {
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
	all := []contender{sluice, nginx, haproxy, traefik, traefikFast, caddy}
	http1Targets := []ratioTarget{
		{requestsPerCPUSecond(), sluice, nginx, bound{atLeast, 0.85}},
		{requestsPerCPUSecond(), sluice, traefik, bound{atLeast, 2.5}},
	}
	return plan{
		goBenchmarks: []goBenchmark{
			onOneCore("BenchmarkLookup", "./router", goTarget{unit: nsPerOp, bound: bound{under, 300}}),
			onOneCore("BenchmarkProxy", "./proxy", goTarget{unit: allocsPerOp, bound: bound{atMost, 0}}),
			replication(),
			ingresses(traefik.program),
			deployments(),
		},
		comparisons: append([]comparison{
			{name: "HTTP/1.1 plain", workload: workload{connections: 64, replySize: 1024}, contenders: all, targets: http1Targets},
			{name: "HTTP/1.1 TLS", workload: workload{tls: true, connections: 64, replySize: 1024}, contenders: all, targets: http1Targets},
			{name: "HTTP/2 TLS", workload: workload{tls: true, http2: true, connections: 8, streams: 8, replySize: 1024}, contenders: all},
			tcpComparison(sluice.program, haproxy.program),
		}, overheads(sluice)...),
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

func tcpComparison(sluice, haproxy program) comparison {
	sluice.args, sluice.files = []string{"run", "-c", "sluice-tcp.hcl"}, []string{"sluice-tcp.hcl"}
	haproxy.args, haproxy.files = []string{"-db", "-f", "haproxy-tcp.cfg"}, []string{"haproxy-tcp.cfg"}
	ours := contender{name: "Sluice-TCP", program: sluice, relays: true}
	theirs := contender{name: "HAProxy-TCP", program: haproxy, relays: true}
	return comparison{
		name: "TCP", workload: workload{connections: 8, replySize: 1 << 20}, contenders: []contender{ours, theirs},
		// The load's core may limit both alike, so the second target is for a core that only proxies.
		targets: []ratioTarget{
			{requestsPerSecond(), ours, theirs, bound{atLeast, 0.9}},
			{requestsPerCPUSecond(), ours, theirs, bound{atLeast, 0.9}},
		},
	}
}

// overheads compares Sluice with itself, but for one feature.
func overheads(sluice contender) []comparison {
	variant := func(name, template string, e extras) contender {
		return contender{name: name, program: sluice.program, variant: template, extras: e}
	}
	pair := func(name string, with, without contender, limits ...float64) comparison {
		c := comparison{name: name, workload: workload{connections: 64, replySize: 1024}, contenders: []contender{with, without}, together: true}
		for _, limit := range limits {
			c.targets = append(c.targets, ratioTarget{cpuPerRequest(), with, without, bound{atMost, limit}})
		}
		return c
	}
	var (
		twin      = variant("Sluice-twin", "", sluice.extras)
		noMetrics = variant("Sluice-no-metrics", "sluice-no-metrics.hcl", extras{})
		logging   = variant("Sluice-access-log", "sluice-access-log.hcl", extras{metrics: true, accessLog: true})
		blocks    = variant("Sluice-blocks", "sluice-blocks.hcl", extras{metrics: true, replyFields: []string{"X-Request-Id", "X-Frame-Options"}})
	)
	return []comparison{
		// Two equal contenders show the error of the method.
		pair("Overhead of nothing", twin, sluice),
		pair("Overhead of metrics", sluice, noMetrics, 1.03),
		pair("Overhead of the access log", logging, sluice, 1.15),
		pair("Overhead of three blocks", blocks, sluice, 1.10),
	}
}

// backend is the upstream of every contender.
func backend() contender {
	return contender{name: "backend", program: nginxWith("backend.conf", "reply.txt"), relays: true}
}

func nginxWith(files ...string) program {
	return program{
		binary: "nginx", args: []string{"-p", "./", "-e", "stderr", "-c", files[0]},
		files: files, versionArgs: []string{"-v"},
	}
}
