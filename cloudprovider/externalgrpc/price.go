package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

const priceLife = 5 * time.Minute

// HourlyPrice asks what the group's next node would cost for the coming hour.
func (g *group) HourlyPrice(ctx context.Context) (float64, error) {
	price, known := g.provider.prices.get(g.id)
	if !known {
		node, err := g.nodeToPrice(ctx)
		if err != nil {
			return 0, err
		}
		if price, err = g.askPrice(ctx, node); err != nil {
			return 0, err
		}
		g.provider.prices.set(g.id, price, priceLife)
	}
	// An empty reply and a price of zero are the same bytes, and a group taken
	// for free would win every plan.
	if price == 0 {
		return 0, cloudprovider.ErrNotImplemented
	}
	return price, nil
}

func (g *group) nodeToPrice(ctx context.Context) (*corev1.Node, error) {
	template, err := g.TemplateNodeInfo(ctx)
	if err == nil {
		return template.Node, nil
	}
	if member := g.member.Load(); member != nil {
		return member, nil
	}
	return nil, err
}

// askPrice returns zero if the provider has no prices.
func (g *group) askPrice(ctx context.Context, node *corev1.Node) (float64, error) {
	now := time.Now()
	start, end := timestamppb.New(now), timestamppb.New(now.Add(time.Hour))
	reply, err := g.provider.client.PricingNodePrice(ctx, &protos.PricingNodePriceRequest{
		Node:      wireNode(node),
		StartTime: start, EndTime: end,
		StartTimestamp: start, EndTimestamp: end,
	})
	if errors.Is(err, cloudprovider.ErrNotImplemented) {
		return 0, nil
	}
	price := reply.GetPrice()
	if price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
		return 0, fmt.Errorf("externalgrpc PricingNodePrice: %v is not a price for %s", price, g.id)
	}
	return price, err
}
