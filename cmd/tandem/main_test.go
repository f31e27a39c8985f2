package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tandem/tandem/cloudprovider/aws"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/testing/golden"
)

// TestMain puts this binary on PATH under both of its names.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tandem": main, "cluster-autoscaler": main})
}

// offline keeps a command away from any real cluster or cloud.
func offline() []string {
	return []string{"KUBECONFIG=" + os.DevNull, "KUBERNETES_SERVICE_HOST=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_ENDPOINT_URL=http://127.0.0.1:1"}
}

func repository(t *testing.T) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestScripts(t *testing.T) {
	root := repository(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", UpdateScripts: golden.Updating(), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, offline()...), "EXAMPLES="+filepath.Join(root, "examples"), "EKS="+filepath.Join(root, "cmd/tandem/testdata/eks-like"), "SCHEMAS="+filepath.Join(root, "docs/schemas"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "conforms": conforms},
	})
}

// exits STATUS COMMAND... runs a command that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// conforms SCHEMA validates the last standard output.
func conforms(ts *testscript.TestScript, negated bool, args []string) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(args[0])
	ts.Check(err)
	report, err := jsonschema.UnmarshalJSON(strings.NewReader(ts.ReadFile("stdout")))
	ts.Check(err)
	if err := schema.Validate(report); (err != nil) != negated {
		ts.Fatalf("validation gave %v", err)
	}
}

func TestCommandsAndFlagsStay(t *testing.T) {
	var names []string
	root := newRoot()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		names = append(names, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			names = append(names, cmd.CommandPath()+" --"+f.Name)
			if f.Shorthand != "" {
				names = append(names, cmd.CommandPath()+" -"+f.Shorthand)
			}
		})
	}
	golden.Keeps(t, "../../internal/testing/promises/testdata/commands.txt", names)
}

func TestTheAWSFlagsDefaultsAreTheProviders(t *testing.T) {
	settings, err := flags.New().Settings()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(aws.DefaultConfig(), awsConfig(settings.Provider)); diff != "" {
		t.Error(diff)
	}
}

func TestVersionPrefersTheLinkersToTheModules(t *testing.T) {
	installed := &debug.BuildInfo{Main: debug.Module{Version: "v1.1.0"}, Deps: []*debug.Module{{Path: "k8s.io/kubernetes", Version: "v1.37.2"}}}
	cloned := &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"},
	}}
	for want, got := range map[string]build{
		"tandem v1.2.0 (scheduler v1.37.2, go":            describeBuild("v1.2.0", installed),
		"tandem v1.1.0 (scheduler v1.37.2, go":            describeBuild("", installed),
		"tandem devel (commit 0123456789ab, modified, go": describeBuild("", cloned),
	} {
		if !strings.HasPrefix(got.String(), want) {
			t.Errorf("got %q, want %q...", got, want)
		}
	}
}
