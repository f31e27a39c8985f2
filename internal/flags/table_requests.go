package flags

func requestFlags(s *Settings) topic {
	c := &s.Planner.Gangs
	return topic{"ProvisioningRequests", Planning, []flag{
		{"enable-provisioning-requests", boolean(&c.Requests), "Serve ProvisioningRequests, and order no node for the pods that consume one.", works},
		{"check-capacity-processor-instance", text(&c.ProcessorInstance), "Serve only the check-capacity requests whose parameter `processorInstance` has this value. If it is set, no atomic request is served.", works},
		{"provisioning-request-initial-backoff-time", duration(&c.InitialBackoff), "How long a refused request waits before it is tried again. The wait doubles each time.", works},
		{"provisioning-request-max-backoff-time", duration(&c.MaxBackoff), "The longest such wait.", works},
		{"provisioning-request-max-backoff-cache-size", count(&c.MaxBackoffs), "How many such waits are remembered. Further requests are tried in every loop.", works},
	}}
}
