package report

import (
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func gangsSection(p *plan.Plan) section {
	s := section{Title: "Gangs", Columns: []column{textColumn("Name"), textColumn("Kind"), number("Pods"), textColumn("State")}}
	for _, g := range p.Gangs {
		aside := g.Message
		if g.Domain != "" {
			aside += ", in " + g.Domain
		}
		if g.State == plan.GangBooked {
			aside += "; the booking lapses in " + g.Until.Sub(p.Time).Round(time.Second).String()
		}
		s.Rows = append(s.Rows, row{Cells: []string{g.Name, string(g.Kind), words.Whole(g.Pods), string(g.State)}, Aside: aside})
	}
	return s
}
