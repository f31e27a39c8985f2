package flags

import (
	"math"

	"github.com/tandem/tandem/internal/planner/shrink"
)

func consolidationFlags(s *Settings) topic {
	c := &s.Planner.Shrink.Consolidation
	var given []shrink.DisruptionBudget
	budgets := custom("repeated", c.Budgets[0].String(), func(text string) error {
		budget, err := shrink.ParseDisruptionBudget(text)
		if err == nil {
			given = append(given, budget)
			c.Budgets = given
		}
		return err
	})
	budgets.example = "nodes=0;schedule=0 9 * * 1-5;duration=8h;timezone=Europe/Berlin"
	return topic{"Consolidation", Planning, []flag{
		{"consolidate", boolean(&c.Enabled), "Remove or replace nodes, whatever their utilization, when that is worth its evictions.", added},
		{"disruption-budget", budgets, "`nodes=N` or `nodes=N%` that consolidation may have out of service at once. May add `;schedule=CRON;duration=8h;timezone=ZONE`. The lowest active one binds.", added},
		{"consolidation-min-saving", ratio(&c.MinSaving), "The least share of the old nodes' cost that a replacement must save.", added},
		{"consolidation-eviction-cost", number(&c.EvictionCost, 0, math.Inf(1)), "What one eviction is taken to cost, in the currency of the prices.", added},
	}}
}
