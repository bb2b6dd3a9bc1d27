package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
)

const (
	lifetime = 365 * 24 * time.Hour
	// renewal is how long before its end a certificate is replaced.
	renewal = lifetime / 3
	// keepInterval is how often a replica looks at the Secret and the configurations.
	keepInterval = 10 * time.Second
	// previousKey holds the certificate before this one, which stays trusted while replicas change over.
	previousKey = "previous.crt"
)

// A keeper keeps a certificate in the Secret that all replicas share, and keeps the API server trusting it.
type keeper struct {
	Options
	client kubernetes.Interface

	serving atomic.Pointer[tls.Certificate]
	trusted atomic.Bool
	// stored and bundle are what the Secret last held.
	stored *tls.Certificate
	bundle []byte
}

// Start runs until the context ends. Only the first failure to register ends it early.
func (k *keeper) Start(ctx context.Context) error {
	if err := k.register(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	k.trusted.Store(true)
	for announced := k.stored; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(keepInterval):
		}
		// A new certificate is served one round after the API server was told of it.
		k.serving.Store(announced)
		err := k.issue(ctx)
		if err == nil {
			err = k.register(ctx)
		}
		if err == nil {
			announced = k.stored
		} else if ctx.Err() == nil {
			k.Log.Error("could not keep the certificate current", "err", err)
		}
	}
}

// issue reads the Secret, and replaces a certificate that is unfit. Of replicas that do so at once, the first wins.
func (k *keeper) issue(ctx context.Context) error {
	secrets := k.client.CoreV1().Secrets(k.Home)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// A role can narrow this way of creating to one name, which it can't do for Create.
			secret, err = secrets.Apply(ctx, applyv1.Secret(name, k.Home), metav1.ApplyOptions{FieldManager: name})
		}
		if err != nil {
			return err
		}
		if !fit(secret.Data, k.host(), time.Now()) {
			if secret.Data, err = renew(secret.Data, k.host()); err != nil {
				return err
			}
			if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
				return err
			}
			k.Log.Info("made a certificate", "host", k.host())
		}
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		k.stored, k.bundle = &pair, slices.Concat(secret.Data[corev1.TLSCertKey], secret.Data[previousKey])
		return err
	})
	if err != nil {
		return fmt.Errorf("keep the certificate in the Secret %s/%s: %w", k.Home, name, err)
	}
	k.serving.CompareAndSwap(nil, k.stored)
	return nil
}

// host is the name by which the API server knows the webhook.
func (o Options) host() string {
	if o.URL != nil {
		return o.URL.Hostname()
	}
	return name + "." + o.Home + ".svc"
}

// fit reports whether a Secret's certificate is whole, is for the host and has time left.
func fit(data map[string][]byte, host string, now time.Time) bool {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	return err == nil && pair.Leaf.VerifyHostname(host) == nil && now.Add(renewal).Before(pair.Leaf.NotAfter)
}

// renew makes a certificate under an authority of its own, whose key is thrown away.
func renew(data map[string][]byte, host string) (map[string][]byte, error) {
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
	return map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key, previousKey: data[corev1.TLSCertKey]}, err
}
