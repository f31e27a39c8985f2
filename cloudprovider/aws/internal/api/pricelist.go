package api

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// listing is the part of a Price List entry that gives an on-demand price.
type listing struct {
	Product struct {
		Attributes struct{ InstanceType, OperatingSystem, MarketOption string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct{ PricePerUnit map[string]string }
		}
	}
}

// hourly is the listing's price in the partition's one currency, or 0.
func (l listing) hourly() (price float64) {
	for _, term := range l.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			for _, text := range dimension.PricePerUnit {
				price = max(price, parsePrice(text))
			}
		}
	}
	return price
}

// parsePrice gives 0 for anything but a price.
func parsePrice(text string) float64 {
	if price, err := strconv.ParseFloat(text, 64); err == nil && price > 0 && price < math.MaxFloat32 {
		return price
	}
	return 0
}

func typesOf(products []asg.Product) []string {
	names := map[string]bool{}
	for _, product := range products {
		names[product.InstanceType] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// OnDemandPrices reads the list prices of up to 40 products on shared tenancy.
func (c *Client) OnDemandPrices(ctx context.Context, products []asg.Product) (map[asg.Product]float64, error) {
	if c.pricing == nil {
		return nil, fmt.Errorf("%s has no Price List API: %w", c.Region, ErrMissing)
	}
	filter := func(kind types.FilterType, field, value string) types.Filter {
		return types.Filter{Type: kind, Field: &field, Value: &value}
	}
	input := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), Filters: []types.Filter{
		filter(types.FilterTypeAnyOf, "instanceType", strings.Join(typesOf(products), ",")),
		filter(types.FilterTypeAnyOf, "operatingSystem", "Linux,Windows"),
		filter(types.FilterTypeTermMatch, "regionCode", c.Region),
		filter(types.FilterTypeTermMatch, "tenancy", "Shared"),
		filter(types.FilterTypeTermMatch, "preInstalledSw", "NA"),
		filter(types.FilterTypeTermMatch, "capacitystatus", "Used"),
		filter(types.FilterTypeTermMatch, "licenseModel", "No License required"),
	}}
	entries, err := allPages(ctx, pricing.NewGetProductsPaginator(c.pricing, input),
		func(page *pricing.GetProductsOutput) []string { return page.PriceList })
	prices := map[asg.Product]float64{}
	for _, entry := range entries {
		var l listing
		if err := json.Unmarshal([]byte(entry), &l); err != nil {
			return nil, fmt.Errorf("reading the price list: %w", err)
		}
		attributes := l.Product.Attributes
		if price := l.hourly(); price > 0 && attributes.MarketOption != "CapacityBlock" {
			// Where a product has several listings, the dearest is the safe guess.
			product := asg.Product{InstanceType: attributes.InstanceType, Windows: attributes.OperatingSystem == "Windows"}
			prices[product] = max(prices[product], price)
		}
	}
	return prices, err
}

// ZonePrices holds a price for each zone.
type ZonePrices map[string]float64

// SpotPrices reads the spot prices in force at that time.
func (c *Client) SpotPrices(ctx context.Context, products []asg.Product, at time.Time) (map[asg.Product]ZonePrices, error) {
	input := &ec2.DescribeSpotPriceHistoryInput{
		StartTime:           &at,
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)", "Windows", "Windows (Amazon VPC)"},
		Filters:             []ec2types.Filter{{Name: new("instance-type"), Values: typesOf(products)}},
	}
	history, err := allPages(ctx, ec2.NewDescribeSpotPriceHistoryPaginator(c.ec2, input),
		func(page *ec2.DescribeSpotPriceHistoryOutput) []ec2types.SpotPrice { return page.SpotPriceHistory })
	slices.SortStableFunc(history, func(a, b ec2types.SpotPrice) int { return aws.ToTime(a.Timestamp).Compare(aws.ToTime(b.Timestamp)) })
	prices := map[asg.Product]ZonePrices{}
	for _, entry := range history {
		price := parsePrice(aws.ToString(entry.SpotPrice))
		if price == 0 {
			continue
		}
		product := asg.Product{InstanceType: string(entry.InstanceType), Windows: strings.HasPrefix(string(entry.ProductDescription), "Windows"), Spot: true}
		if prices[product] == nil {
			prices[product] = ZonePrices{}
		}
		prices[product][aws.ToString(entry.AvailabilityZone)] = price
	}
	return prices, err
}
