// Package webhook defaults and validates Greetings.
package webhook

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "example.com/greeter/api/v1"
)

// +kubebuilder:webhook:name=default.go.example.com,mutating=true,path=/mutate-go-example-com-v1-greeting,groups=go.example.com,versions=v1,resources=greetings,verbs=create;update,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1,serviceName=go-greeter,serviceNamespace=default
// +kubebuilder:webhook:name=validate.go.example.com,mutating=false,path=/validate-go-example-com-v1-greeting,groups=go.example.com,versions=v1,resources=greetings,verbs=create;update,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1,serviceName=go-greeter,serviceNamespace=default

type greetings struct{}

func SetupWebhookWithManager(manager ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(manager).For(&v1.Greeting{}).
		WithDefaulter(greetings{}).WithValidator(greetings{}).Complete()
}

func (greetings) Default(_ context.Context, object runtime.Object) error {
	if greeting := object.(*v1.Greeting); greeting.Spec.Name == "" {
		greeting.Spec.Name = greeting.Name
	}
	return nil
}

func (greetings) ValidateCreate(_ context.Context, object runtime.Object) (admission.Warnings, error) {
	if object.(*v1.Greeting).Spec.Name == "nobody" {
		return nil, errors.New("there is no greeting nobody")
	}
	return nil, nil
}

func (g greetings) ValidateUpdate(ctx context.Context, _, object runtime.Object) (admission.Warnings, error) {
	return g.ValidateCreate(ctx, object)
}

func (greetings) ValidateDelete(context.Context, runtime.Object) (admission.Warnings, error) {
	return nil, nil
}
