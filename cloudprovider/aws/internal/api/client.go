// Package api makes the provider's calls to AWS and turns the replies into
// plain values. It is the only package that imports the SDK.
package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
)

const (
	requestTimeout = 30 * time.Second
	// maxPages ends a listing whose next-page token never runs out.
	maxPages = 500
)

// Client reaches the services of one region.
type Client struct {
	Region      string
	autoscaling *autoscaling.Client
	ec2         *ec2.Client
	eks         *eks.Client
	// pricing is nil in a partition that has no Price List API.
	pricing *pricing.Client
}

// New loads the SDK's standard settings, and the endpoint overrides in the
// cloud-config file if there is one. It makes no call.
func New(ctx context.Context, cloudConfig string) (*Client, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)), config.WithAppID("tandem"))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set: set AWS_REGION, or a region in the AWS profile")
	}
	overrides, err := readOverrides(cloudConfig, cfg.Region)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config=%s: %w", cloudConfig, err)
	}
	c := &Client{
		Region: cfg.Region,
		autoscaling: autoscaling.NewFromConfig(cfg, func(o *autoscaling.Options) {
			overrides["autoscaling"].apply(&o.BaseEndpoint, &o.Region)
		}),
		ec2: ec2.NewFromConfig(cfg, func(o *ec2.Options) { overrides["ec2"].apply(&o.BaseEndpoint, &o.Region) }),
		eks: eks.NewFromConfig(cfg, func(o *eks.Options) { overrides["eks"].apply(&o.BaseEndpoint, &o.Region) }),
	}
	isolated := strings.HasPrefix(cfg.Region, "us-gov-") || strings.Contains(cfg.Region, "-iso")
	if !isolated || overrides["pricing"].url != "" {
		c.pricing = pricing.NewFromConfig(cfg, func(o *pricing.Options) {
			o.Region = pricingRegion(cfg.Region)
			overrides["pricing"].apply(&o.BaseEndpoint, &o.Region)
		})
	}
	return c, nil
}

// pricingRegion is the nearest region that serves the Price List API.
func pricingRegion(region string) string {
	switch area, _, _ := strings.Cut(region, "-"); area {
	case "cn":
		return "cn-northwest-1"
	case "eusc":
		return "eusc-de-east-1"
	case "eu":
		return "eu-central-1"
	case "ap":
		return "ap-south-1"
	default:
		return "us-east-1"
	}
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

// eachPage visits pages until they run out or visit returns false.
func eachPage[Page, Options any](ctx context.Context, pages paginator[Page, Options], visit func(*Page) (more bool)) error {
	for range maxPages {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		if !visit(page) || !pages.HasMorePages() {
			return nil
		}
	}
	return fmt.Errorf("a listing did not end within %d pages", maxPages)
}

// allPages gathers the items of every page. A failed page fails the whole listing.
func allPages[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(*Page) []Item) ([]Item, error) {
	var all []Item
	err := eachPage(ctx, pages, func(page *Page) bool {
		all = append(all, items(page)...)
		return true
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func number(n *int32) int64 {
	return int64(aws.ToInt32(n))
}
