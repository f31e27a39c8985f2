// Package memory keeps the planner's memory in a ConfigMap, so that a restart or a
// new leader forgets nothing.
package memory

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/planner"
)

const (
	callTimeout = 15 * time.Second
	// rightsRecheck is how often a Store that was refused asks again.
	rightsRecheck = 10 * time.Minute
)

// ErrNoRights says that the ConfigMap is forbidden. The Store has logged that once.
var ErrNoRights = errors.New("no right to keep the memory")

// Read returns the saved memory in the form that planner.DecodeMemory takes, or
// nil if there is none. A damaged or newer record is an error.
func Read(ctx context.Context, client kubernetes.Interface, namespace, name string) ([]byte, error) {
	configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var encoded []byte
	if err == nil {
		_, encoded, err = decode(configMap)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the memory in ConfigMap %s/%s: %w", namespace, name, err)
	}
	return encoded, nil
}

// Store is for one goroutine at a time.
type Store struct {
	configMaps corev1client.ConfigMapInterface
	name       string

	// stored is the ConfigMap as last seen, and nil when it must be read again.
	stored *corev1.ConfigMap
	// substance is that of the memory in stored, encoded, and unreadable says that it holds something else.
	substance  []byte
	unreadable bool

	refusedAt time.Time
	omitted   string
}

// NewStore returns a Store of the named ConfigMap.
func NewStore(configMaps corev1client.ConfigMapInterface, name string) *Store {
	return &Store{configMaps: configMaps, name: name}
}

// Load returns the saved memory. It is the zero memory if there is none, or if the
// record is forbidden, damaged or from a newer Tandem. Load writes nothing.
func (s *Store) Load(ctx context.Context) (planner.Memory, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	memory, err := s.read(ctx)
	if err = s.noteRefusal(ctx, err); errors.Is(err, ErrNoRights) {
		return planner.Memory{}, nil
	}
	return memory, err
}

func (s *Store) read(ctx context.Context) (planner.Memory, error) {
	configMap, err := s.configMaps.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	} else if err != nil {
		return planner.Memory{}, err
	}
	memory, encoded, err := decode(configMap)
	if err != nil {
		klog.FromContext(ctx).Error(err, "The saved memory cannot be used, and will be set aside before it is replaced", "configMap", s.name)
	}
	s.stored, s.substance, s.unreadable = configMap, nil, err != nil
	if encoded == nil {
		return memory, nil
	}
	s.substance, err = planner.EncodeMemory(memory.Substance())
	return memory, err
}

// Save writes the memory if it has changed in substance, and returns the size of the stored record.
func (s *Store) Save(ctx context.Context, memory planner.Memory) (size int, err error) {
	if !s.refusedAt.IsZero() && time.Since(s.refusedAt) < rightsRecheck {
		return 0, ErrNoRights
	}
	substance, err := planner.EncodeMemory(memory.Substance())
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err = s.save(ctx, memory, substance); apierrors.IsConflict(err) {
		err = s.save(ctx, memory, substance)
	}
	if err != nil {
		return 0, s.noteRefusal(ctx, err)
	}
	s.refusedAt = time.Time{}
	return len(recordIn(s.stored).data), nil
}

func (s *Store) save(ctx context.Context, memory planner.Memory, substance []byte) error {
	if s.stored == nil {
		if _, err := s.read(ctx); err != nil {
			return err
		}
	}
	if bytes.Equal(substance, s.substance) {
		return nil
	}
	r, omitted, err := pack(memory)
	if err != nil {
		return err
	}
	if omitted != s.omitted && omitted != "" {
		klog.FromContext(ctx).Info("The memory is too large to be saved whole", "omitted", omitted)
	}
	s.omitted = omitted
	if s.unreadable {
		if err := s.setAside(ctx); err != nil {
			return fmt.Errorf("setting the unusable memory aside: %w", err)
		}
	}
	return s.write(ctx, r, substance)
}

func (s *Store) write(ctx context.Context, r record, substance []byte) error {
	configMap := s.stored
	s.stored = nil
	r.putIn(configMap)
	// Cluster Autoscaler's role may create any ConfigMap, but update only its own. Asking
	// to update first avoids leaving a record that would grow stale and mislead a successor.
	written, err := s.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		configMap.ObjectMeta = metav1.ObjectMeta{Name: s.name}
		written, err = s.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	s.stored, s.substance, s.unreadable = written, substance, false
	return nil
}

// setAside copies the stored data under a name made from it, so that a retry makes no second copy.
func (s *Store) setAside(ctx context.Context) error {
	sum := sha256.Sum256(fmt.Append(nil, s.stored.Data, s.stored.BinaryData))
	aside := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-set-aside-%x", s.name, sum[:4])},
		Data:       s.stored.Data, BinaryData: s.stored.BinaryData,
	}
	if _, err := s.configMaps.Create(ctx, aside, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	klog.FromContext(ctx).Info("Set the unusable memory aside", "configMap", aside.Name)
	return nil
}

func (s *Store) noteRefusal(ctx context.Context, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if s.refusedAt.IsZero() {
		klog.FromContext(ctx).Info("Running without saved memory: with the right to get, create and update this ConfigMap, "+
			"timers, backoff, open orders and learned templates would survive a restart", "configMap", s.name)
	}
	s.refusedAt = time.Now()
	return ErrNoRights
}
