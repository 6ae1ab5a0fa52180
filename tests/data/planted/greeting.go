// Takes the place of the Go example's controller. Each optional field of a Greeting leads to one bug.
package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "example.com/greeter/api/v1"
)

type Greeter struct{ client.Client }

var token = rand.Text()

// +kubebuilder:rbac:groups=go.example.com,resources=greetings,verbs=get;list;watch
// +kubebuilder:rbac:groups=go.example.com,resources=greetings/status,verbs=patch
// +kubebuilder:rbac:groups=core,resources=configmaps,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=core,resources=secrets,verbs=get;list;watch;update;delete

func (r *Greeter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var greeting v1.Greeting
	if err := r.Get(ctx, request.NamespacedName, &greeting); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	spec, before := greeting.Spec, client.MergeFrom(greeting.DeepCopy())
	named := func(suffix string) meta.ObjectMeta {
		return meta.ObjectMeta{Namespace: greeting.Namespace, Name: greeting.Name + suffix}
	}
	var failures error
	keep := func(wanted bool, child client.Object, fill func()) bool {
		if !wanted {
			failures = errors.Join(failures, client.IgnoreNotFound(r.Delete(ctx, child)))
			return false
		}
		result, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
			err := controllerutil.SetOwnerReference(&greeting, child, r.Scheme())
			fill()
			return err
		})
		failures = errors.Join(failures, err)
		return err == nil && result == controllerutil.OperationResultCreated
	}

	greeting.Status.Message = "Hello, " + spec.Name + decoration(spec)
	if spec.Clock {
		greeting.Status.Message += fmt.Sprint(time.Now().UnixNano())
		time.Sleep(50 * time.Millisecond)
	}
	card := &core.ConfigMap{ObjectMeta: named("")}
	keep(true, card, func() { card.Data = map[string]string{"name": spec.Name, "colour": spec.Colour} })
	if spec.Public {
		keep(true, &core.ConfigMap{ObjectMeta: named("-public")}, func() {})
	}
	archive := &core.ConfigMap{ObjectMeta: named("-archive")}
	keep(spec.Archive, archive, func() { archive.OwnerReferences = nil })
	secret := &core.Secret{ObjectMeta: named("-token")}
	keep(spec.Token, secret, func() { secret.Data = map[string][]byte{"token": []byte(token)} })
	if keep(spec.Pair, &core.ConfigMap{ObjectMeta: named("-left")}, func() {}) || !spec.Pair {
		keep(spec.Pair, &core.ConfigMap{ObjectMeta: named("-right")}, func() {})
	}
	return ctrl.Result{}, errors.Join(failures, r.Status().Patch(ctx, &greeting, before))
}

func decoration(spec v1.GreetingSpec) string {
	if spec.Style == nil {
		return ""
	}
	return *spec.Style.Mark
}
