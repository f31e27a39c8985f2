package prices_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/tandem/tandem/internal/prices"
)

// FuzzRead holds that a file is refused, or gives only prices that can be added up.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"onDemand: {m5.large: 0.096}\nspot: {m5.large: 4e-2}", `{"groups": {"a": 1}}`, "groups: {a: .nan}", "groups: {a: }", "\xff\xfeg\x00"} {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), "prices.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := prices.Read(path)
		for _, table := range []map[string]float64{file.Groups, file.OnDemand, file.Spot} {
			for name, price := range table {
				if err == nil && (price <= 0 || math.IsNaN(price) || math.IsInf(price, 0)) {
					t.Errorf("%q costs %v", name, price)
				}
			}
		}
	})
}
