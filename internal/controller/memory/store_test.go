package memory

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

const name = "tandem-memory"

func newStore(w *worldtest.World) *Store {
	return NewStore(w.NewProcess("tandem").Client().CoreV1().ConfigMaps("kube-system"), name)
}

// sized returns a memory with one timer, and so many histories under keys that compress badly.
func sized(histories int) planner.Memory {
	m := planner.Memory{Autoscalers: hpa.Histories{}}
	m.Shrink.UnneededSince = map[string]time.Time{"a-1": fixture.Now()}
	random := rand.New(rand.NewPCG(1, 2))
	for range histories {
		m.Autoscalers[fmt.Sprintf("%x%x%x%x", random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())] = hpa.History{}
	}
	return m
}

func mustSave(t *testing.T, s *Store, m planner.Memory) int {
	t.Helper()
	size, err := s.Save(t.Context(), m)
	if err != nil {
		t.Fatal(err)
	}
	return size
}

func TestMemoryOfAnySizeIsSavedWithinTheLimit(t *testing.T) {
	for _, c := range []struct {
		histories, kept int
		key             string
	}{{10, 10, plainKey}, {2000, 2000, compressedKey}, {30000, 0, compressedKey}} {
		w := worldtest.New()
		size := mustSave(t, newStore(w), sized(c.histories))
		loaded, err := newStore(w).Load(t.Context())
		if err != nil || size > maxStored || len(loaded.Autoscalers) != c.kept || !loaded.Shrink.UnneededSince["a-1"].Equal(fixture.Now()) {
			t.Errorf("%d histories: got %d bytes, %d histories, timers %v and error %v", c.histories, size, len(loaded.Autoscalers), loaded.Shrink, err)
		}
		if _, compressed := w.ConfigMap(name).BinaryData[compressedKey]; c.kept > 0 && compressed != (c.key == compressedKey) {
			t.Errorf("%d histories: not under %s", c.histories, c.key)
		}
		want, _ := planner.EncodeMemory(loaded)
		if got, err := Read(t.Context(), w.NewProcess("plan").Client(), "kube-system", name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d histories: Read gave %d bytes and error %v, want %d", c.histories, len(got), err, len(want))
		}
	}
}

func TestOnlyAChangeIsWritten(t *testing.T) {
	w := worldtest.New()
	first := newStore(w)
	mustSave(t, first, sized(1))
	writes := len(w.Writes)
	mustSave(t, first, sized(1))
	mustSave(t, newStore(w), sized(1))
	if len(w.Writes) != writes {
		t.Errorf("the same memory was written again: %v", w.Writes)
	}
	mustSave(t, newStore(w), sized(2))
	// The first store's version is old by now.
	mustSave(t, first, sized(3))
	if loaded, _ := newStore(w).Load(t.Context()); len(loaded.Autoscalers) != 3 {
		t.Errorf("got %d histories, want 3", len(loaded.Autoscalers))
	}
}

func TestAnUnusableRecordIsSetAsideBeforeItIsReplaced(t *testing.T) {
	for kind, stored := range map[string]corev1.ConfigMap{
		"cut short":     {Data: map[string]string{plainKey: `{"version":1,"gro`}},
		"newer":         {Data: map[string]string{plainKey: `{"version":999}`}},
		"not gzip":      {BinaryData: map[string][]byte{compressedKey: []byte("text")}},
		"somebody else": {Data: map[string]string{"settings": "theirs"}},
	} {
		t.Run(kind, func(t *testing.T) {
			var log strings.Builder
			ctx := klog.NewContext(t.Context(), funcr.New(func(_, line string) { log.WriteString(line) }, funcr.Options{}))
			w := worldtest.New()
			stored.ObjectMeta = metav1.ObjectMeta{Name: name}
			w.ConfigMaps = []*corev1.ConfigMap{&stored}
			s := newStore(w)
			if _, err := Read(ctx, w.NewProcess("plan").Client(), "kube-system", name); err == nil {
				t.Error("Read took it")
			}
			if _, err := s.Load(ctx); err != nil || len(w.Writes) > 0 || !strings.Contains(log.String(), "cannot be used") {
				t.Fatalf("got error %v, writes %v and log %s", err, w.Writes, &log)
			}

			w.Meddle = func(call worldtest.Call) worldtest.Fate {
				if call.Verb == worldtest.CreateConfigMap {
					return worldtest.Fate{Lost: true, Err: errors.New("unavailable")}
				}
				return worldtest.Fate{}
			}
			if _, err := s.Save(ctx, sized(1)); err == nil || w.ConfigMap(name) != &stored {
				t.Fatalf("it was replaced with no copy made; error %v", err)
			}
			w.Meddle = nil
			if _, err := s.Save(ctx, sized(1)); err != nil || len(w.ConfigMaps) != 2 {
				t.Fatalf("got error %v and %d ConfigMaps", err, len(w.ConfigMaps))
			}
			if aside := w.ConfigMaps[1]; fmt.Sprint(aside.Data, aside.BinaryData) != fmt.Sprint(stored.Data, stored.BinaryData) {
				t.Errorf("%s holds %v", aside.Name, aside)
			}
		})
	}
}

func TestWithoutTheRightToUpdateNothingIsLeftBehindAndOneLineIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines := 0
		ctx := klog.NewContext(t.Context(), funcr.New(func(string, string) { lines++ }, funcr.Options{}))
		w := worldtest.New()
		w.Meddle = func(call worldtest.Call) worldtest.Fate {
			if call.Verb == worldtest.UpdateConfigMap {
				return worldtest.Fate{Lost: true, Err: apierrors.NewForbidden(corev1.Resource("configmaps"), name, errors.New("no"))}
			}
			return worldtest.Fate{}
		}
		s := newStore(w)
		for i := range 30 {
			if _, err := s.Save(ctx, sized(i)); !errors.Is(err, ErrNoRights) {
				t.Fatalf("got %v", err)
			}
			time.Sleep(time.Minute)
		}
		if lines != 1 || len(w.ConfigMaps) != 0 || len(w.Writes) != 3 {
			t.Errorf("got %d lines, %d ConfigMaps and %d tries", lines, len(w.ConfigMaps), len(w.Writes))
		}
		w.Meddle = nil
		mustSave(t, s, sized(1))
	})
}
