package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/flags"
)

func newRoot() *cobra.Command {
	shared := flags.New()
	root := &cobra.Command{
		Use:   "tandem",
		Short: "Plan a Kubernetes cluster's replicas and nodes together",
		Long: `Tandem plans a Kubernetes cluster's replicas and nodes together, and prints the plan or carries it out.
Given flags and no command, it is 'tandem run', a replacement for Cluster Autoscaler.`,
		Example: `  tandem plan -f examples/spike
  tandem savings -f examples/savings/cluster.yaml
  tandem capacity -f examples/capacity
  tandem run --cloud-provider=aws --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().NFlag() == 0 {
				return cmd.Help()
			}
			return runController(cmd, shared)
		},
		Version:                    buildVersion().String(),
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	shared.AddTo(root.PersistentFlags())
	root.SetGlobalNormalizationFunc(flags.Normalize)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// After a misspelt command, its flags are unknown too; the command is the cause.
		return cmp.Or(noArguments(cmd, cmd.Flags().Args()), usageError(err))
	})
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(
		withSharedHelp(newPlan(shared), shared, flags.Planning),
		withSharedHelp(newSavings(shared), shared, flags.Planning),
		withSharedHelp(newDiff(shared), shared, flags.Planning),
		withSharedHelp(newCapacity(shared), shared, flags.Planning),
		withSharedHelp(newReplay(shared), shared, flags.Planning),
		withSharedHelp(newSnapshot(shared), shared, flags.Reading),
		withSharedHelp(newRun(shared), shared, flags.Running),
		newVersion(),
	)
	return root
}

// withSharedHelp ends a command's help with the shared flags that matter to it, by topic.
func withSharedHelp(cmd *cobra.Command, shared *flags.Flags, scope flags.Scope) *cobra.Command {
	cmd.Flags().SortFlags = false
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		width := terminalWidth(cmd.OutOrStdout())
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s%s\nCluster Autoscaler's other flags are accepted too; docs/flags.md lists them.\n",
			cmd.UseLine(), cmd.Example, cmd.LocalFlags().FlagUsagesWrapped(width), shared.Usage(scope, width))
		return err
	})
	return cmd
}

// noArguments guesses what a stray word was meant to be. Empty ones, which chart templates leave behind, pass.
func noArguments(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		_, notBool := strconv.ParseBool(arg)
		switch {
		case arg == "":
		case notBool == nil:
			return usagef("unexpected argument %q: a boolean flag takes its value as --flag=%s", arg, arg)
		case len(cmd.SuggestionsFor(arg)) > 0:
			return usagef("unknown command %q; did you mean %s?", arg, strings.Join(cmd.SuggestionsFor(arg), " or "))
		case cmd.HasSubCommands():
			return usagef("unknown command %q", arg)
		case cmd.Flags().Lookup("filename") != nil:
			return usagef("unexpected argument %q: each file or folder takes its own -f", arg)
		default:
			return usagef("unexpected argument %q", arg)
		}
	}
	return nil
}

// start checks the shared flags, and puts the process-wide ones into effect.
func start(cmd *cobra.Command, shared *flags.Flags) (flags.Settings, error) {
	settings, err := shared.Settings()
	if err != nil {
		return settings, usageError(err)
	}
	if err := settings.Logging.Start(cmd.ErrOrStderr()); err != nil {
		return settings, usageError(err)
	}
	for _, ignored := range shared.Ignored() {
		klog.InfoS("Flag has no effect", "flag", ignored.Flag, "why", ignored.Why)
	}
	err = errors.Join(settings.LoadScheduler(), settings.LoadPrices())
	return settings, err
}

// parsedFlag is a pflag.Value that fills a field through a parser, so that a bad value is a usage error.
type parsedFlag struct {
	kind, text string
	set        func(string) error
}

func (f *parsedFlag) Type() string   { return f.kind }
func (f *parsedFlag) String() string { return f.text }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.set(text)
}

// one fills a field with the last value given. The help shows initial as its default.
func one[T any](field *T, kind, initial string, parse func(string) (T, error)) pflag.Value {
	return &parsedFlag{kind, initial, func(text string) (err error) {
		*field, err = parse(text)
		return err
	}}
}

// many gathers every value given.
func many[T any](field *[]T, kind string, parse func(string) (T, error)) pflag.Value {
	return &parsedFlag{kind, "", func(text string) error {
		value, err := parse(text)
		*field = append(*field, value)
		return err
	}}
}
