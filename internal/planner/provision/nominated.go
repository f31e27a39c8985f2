package provision

// placeNominated gives the pods that will preempt the room that their victims have left, before any other pod takes it.
func (s *search) placeNominated() {
	for _, b := range s.batches {
		for i, pod := range b.Pods {
			if pod.Nominated == "" {
				continue
			}
			if node := s.sim.Node(pod.Nominated); node != nil && s.sim.Place(pod.Pod, node) {
				b.Pods[i], b.Pods[b.Placed] = b.Pods[b.Placed], pod
				s.note(&s.placed, b, node)
			}
		}
	}
}
