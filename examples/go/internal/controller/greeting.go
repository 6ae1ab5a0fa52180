package controller

import (
	"context"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "example.com/greeter/api/v1"
)

// Greeter writes a greeting into the status of each Greeting.
type Greeter struct{ client.Client }

// +kubebuilder:rbac:groups=go.example.com,resources=greetings,verbs=get;list;watch
// +kubebuilder:rbac:groups=go.example.com,resources=greetings/status,verbs=patch
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups=core,resources=events,verbs=create;patch

func (r *Greeter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var greeting v1.Greeting
	if err := r.Get(ctx, request.NamespacedName, &greeting); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := client.MergeFrom(greeting.DeepCopy())
	greeting.Status.Message = "Hello, " + greeting.Spec.Name + os.Getenv("PUNCTUATION")
	greeting.Status.Phase = "Ready"
	return ctrl.Result{}, r.Status().Patch(ctx, &greeting, before)
}
