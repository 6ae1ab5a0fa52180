package main

import (
	"flag"
	"log"
	"log/slog"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	serving "sigs.k8s.io/controller-runtime/pkg/webhook"

	v1 "example.com/greeter/api/v1"
	"example.com/greeter/api/v1beta1"
	"example.com/greeter/internal/controller"
	"example.com/greeter/internal/webhook"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	elect := flag.Bool("leader-elect", false, "Elect a leader, so that only one replica reconciles.")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	scheme := runtime.NewScheme()
	v1.AddToScheme(scheme)
	v1beta1.AddToScheme(scheme)

	namespaces := map[string]cache.Config{}
	for _, name := range strings.Split(os.Getenv("WATCH_NAMESPACE"), ",") {
		namespaces[name] = cache.Config{} // the empty name stands for all
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultNamespaces: namespaces},
		Metrics: server.Options{BindAddress: "0"},

		// Under op-dev that is loopback, and in a Pod every address.
		WebhookServer: serving.NewServer(serving.Options{Host: os.Getenv("OP_DEV_WEBHOOK_HOST")}),

		LeaderElection:   *elect,
		LeaderElectionID: "greeter.go.example.com",
	})
	if err != nil {
		return err
	}
	greeter := &controller.Greeter{Client: manager.GetClient()}
	if err := ctrl.NewControllerManagedBy(manager).For(&v1.Greeting{}).Complete(greeter); err != nil {
		return err
	}
	if os.Getenv("ENABLE_WEBHOOKS") != "false" {
		if err := webhook.SetupWebhookWithManager(manager); err != nil {
			return err
		}
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
