package flags

import "math"

func clusterFlags(s *Settings) topic {
	c := &s.Cluster
	return topic{"Cluster", Reading, []flag{
		{"kubeconfig", text(&c.Kubeconfig), "Path of a kubeconfig. Unset, `run` uses `KUBECONFIG` or its pod's service account, and dry runs follow kubectl's rules.", works},
		{"context", text(&c.Context), "Context of the kubeconfig to use.", added},
		{"kubernetes", text(&c.Server), "URL of the API server, in place of the kubeconfig's.", works},
		{"namespace", text(&s.Namespace), "Home of the Lease and of the status, memory and priority ConfigMaps. It does not narrow what is read.", works},
		{"memory-config-map-name", text(&s.MemoryConfigMap), "ConfigMap that keeps timers, backoff and open orders across restarts. Empty keeps none.", added},
		{"kube-client-qps", number(&c.QPS, math.Inf(-1), math.Inf(1)), "Requests a second for each client; negative is no limit. Cluster Autoscaler's default is 5.", works},
		{"kube-client-burst", count(&c.Burst), "Burst for each client. Cluster Autoscaler's default is 10.", works},
		{"kube-api-content-type", oneOf(&c.ContentType, contentProtobuf, "application/json"), "Encoding of requests for built-in kinds.", works},
		{"user-agent", text(&c.UserAgent), "User agent of API requests.", works},
	}}
}

func providerFlags(s *Settings) topic {
	p := &s.Provider
	return topic{"Cloud provider", Reading, []flag{
		{"cloud-provider", text(&p.Name), "`aws`, `clusterapi`, `externalgrpc` or `kwok`. `run` needs one; dry runs can take NodeGroup objects from files instead.", works},
		{"cloud-config", text(&p.CloudConfig), "Path of the provider's configuration.", works},
		{"node-group-auto-discovery", repeated(&p.AutoDiscovery), "`asg:tag=KEY[=VALUE],...` or `clusterapi:KEY=VALUE,...` picks the groups to manage.", works},
		{"nodes", repeated(&p.Nodes), "An Auto Scaling group to manage, as `MIN:MAX:NAME`.", works},
		{"clusterapi-cloud-config-authoritative", boolean(&p.CloudConfigAuthoritative), "Never take `--kubeconfig` for the management cluster's.", works},
		{"price-file", text(&s.priceFile), "Path of a file of hourly prices, by group or instance type, that beat those of any provider.", added},
		{"aws-pod-limit", text(&p.AWSPodLimit), "Pods on a node never seen: `eni`, `prefix` for prefix delegation, or a number for other CNIs.", added},
		{"aws-price-file", text(&p.AWSPriceFile), "Path of a file of prices that override AWS's.", added},
		{"aws-memory-overhead", ratio(&p.AWSMemoryOverhead), "Share of an instance's memory that the kernel is taken to keep, until a real node shows it.", added},
	}}
}
