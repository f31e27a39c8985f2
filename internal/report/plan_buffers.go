package report

import (
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func buffersSection(buffers []plan.Buffer) section {
	s := section{Title: "Capacity buffers", Columns: []column{textColumn("Buffer"), number("Pods"), number("Ready"), number("Coming"), textColumn("Why")}}
	for _, b := range buffers {
		var aside []string
		if !b.Invalid {
			aside = append(aside, strings.TrimSuffix("each like "+b.ShapedLike+", with "+b.PodRequests, ", with "))
		}
		if b.Quota != "" {
			aside = append(aside, "cut short, since "+b.Quota)
		}
		if b.Shared > 0 {
			aside = append(aside, "it is also the room of "+words.Count(b.Shared, "predicted pod"))
		}
		s.Rows = append(s.Rows, row{
			Cells: []string{b.Namespace + "/" + b.Name, words.Whole(b.Replicas), words.Whole(b.Ready), words.Whole(b.Coming), b.Why},
			Aside: strings.Join(aside, "; "),
		})
	}
	return s
}
