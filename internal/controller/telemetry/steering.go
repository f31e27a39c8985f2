package telemetry

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// ReservationEnd is why a reserved node was opened to all pods.
type ReservationEnd string

// The ends of a reservation.
const (
	ReservationFilled  ReservationEnd = "filled"
	ReservationExpired ReservationEnd = "expired"
	// ReservationReleased was given up by a plan, a new leader or a shutdown.
	ReservationReleased ReservationEnd = "released"
)

// Steering holds the metrics of reservations.
type Steering struct {
	reserved      prometheus.Gauge
	ended, writes *prometheus.CounterVec
}

// NewSteering registers them.
func NewSteering(registry prometheus.Registerer) (*Steering, error) {
	auto := promauto.With(nil)
	m := &Steering{
		reserved: auto.NewGauge(prometheus.GaugeOpts{Name: tandem + "reserved_nodes", Help: "New nodes that are kept for their planned pods."}),
		ended:    auto.NewCounterVec(prometheus.CounterOpts{Name: tandem + "reservations_ended_total", Help: "Reserved nodes opened to all pods."}, []string{"cause"}),
		writes:   auto.NewCounterVec(prometheus.CounterOpts{Name: tandem + "steering_writes_total", Help: "Changes to nodes and pods for reservations."}, []string{"object", "result"}),
	}
	return m, errors.Join(registry.Register(m.reserved), registry.Register(m.ended), registry.Register(m.writes))
}

// ReservedNodes sets how many nodes are closed for a reservation.
func (m *Steering) ReservedNodes(count int) { m.reserved.Set(float64(count)) }

// ReservationEnded counts a node that was opened.
func (m *Steering) ReservationEnded(cause ReservationEnd) {
	m.ended.WithLabelValues(string(cause)).Inc()
}

// SteeringWrite counts a change to a node or a pod.
func (m *Steering) SteeringWrite(object string, err error) {
	result := "succeeded"
	if err != nil {
		result = "failed"
	}
	m.writes.WithLabelValues(object, result).Inc()
}
