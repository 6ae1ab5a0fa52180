// A controller that keeps one ConfigMap for each Thing, and with THING_IMAGE a Deployment too. Its settings and a Thing's size make it misbehave.
// It is built with the modules of examples/go.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const panics, hangs = 13, 99

var kind = schema.GroupVersionKind{Group: os.Getenv("GROUP"), Version: "v1", Kind: "Thing"}

func newThing() *unstructured.Unstructured {
	thing := &unstructured.Unstructured{}
	thing.SetGroupVersionKind(kind)
	return thing
}

func keep(ctx context.Context, api client.Client, request ctrl.Request) (ctrl.Result, error) {
	thing := newThing()
	if err := api.Get(ctx, request.NamespacedName, thing); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch size, _, _ := unstructured.NestedInt64(thing.Object, "spec", "size"); size {
	case panics:
		panic("an unlucky size")
	case hangs:
		<-ctx.Done()
	}
	child := &corev1.ConfigMap{}
	child.Name, child.Namespace = thing.GetName(), thing.GetNamespace()
	_, err := ctrl.CreateOrUpdate(ctx, api, child, func() error {
		child.Data = map[string]string{"colour": os.Getenv("COLOUR")}
		if os.Getenv("MODE") == "stamp" {
			child.Data["at"] = fmt.Sprint(time.Now().UnixNano())
		}
		return ctrl.SetControllerReference(thing, child, api.Scheme())
	})
	if err != nil {
		return ctrl.Result{}, err
	}
	if image := os.Getenv("THING_IMAGE"); image != "" {
		if err := run(ctx, api, thing, image); err != nil {
			return ctrl.Result{}, err
		}
	}
	time.Sleep(100 * time.Millisecond) // so that a loop leaves the other tests some CPU
	before := client.MergeFrom(thing.DeepCopy())
	thing.Object["status"] = map[string]any{"phase": "Ready", "observedGeneration": thing.GetGeneration()}
	var result ctrl.Result
	if os.Getenv("MODE") == "spin" {
		result.RequeueAfter = time.Millisecond
	}
	return result, api.Status().Patch(ctx, thing, before)
}

func run(ctx context.Context, api client.Client, thing *unstructured.Unstructured, image string) error {
	server, labels, grace := &appsv1.Deployment{}, map[string]string{"thing": thing.GetName()}, int64(1)
	server.Name, server.Namespace = thing.GetName(), thing.GetNamespace()
	_, err := ctrl.CreateOrUpdate(ctx, api, server, func() error {
		template := &server.Spec.Template
		if len(template.Spec.Containers) == 0 {
			server.Spec.Selector, template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
			template.Spec.Containers = []corev1.Container{{Name: "server", Command: []string{"sleep", "inf"}}}
			template.Spec.TerminationGracePeriodSeconds = &grace
		}
		template.Spec.Containers[0].Image = image
		return ctrl.SetControllerReference(thing, server, api.Scheme())
	})
	return err
}

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := manager.GetRESTMapper().RESTMapping(kind.GroupKind()); err != nil {
		slog.Info("kind Thing is not installed, so it is skipped")
	} else if err := ctrl.NewControllerManagedBy(manager).For(newThing()).Owns(&corev1.ConfigMap{}).Complete(
		reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
			return keep(ctx, manager.GetClient(), request)
		})); err != nil {
		log.Fatal(err)
	}
	log.Fatal(manager.Start(ctrl.SetupSignalHandler()))
}
