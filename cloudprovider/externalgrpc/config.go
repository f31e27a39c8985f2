package externalgrpc

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/words"
)

const defaultTimeout = 5 * time.Second

// config is the --cloud-config file, in Cluster Autoscaler's format.
type config struct {
	Address string          `json:"address"`
	Cert    string          `json:"cert"`
	Key     string          `json:"key"`
	CACert  string          `json:"cacert"`
	Timeout metav1.Duration `json:"grpc_timeout"`
}

func readConfig(path string) (config, error) {
	data, err := words.ReadFile(path)
	if err != nil {
		return config{}, err
	}
	c := config{Timeout: metav1.Duration{Duration: defaultTimeout}}
	// Strict, because a misspelt "cert" would otherwise mean plaintext.
	if err := yaml.UnmarshalStrict(data, &c); err != nil {
		return config{}, err
	}
	if _, _, err := net.SplitHostPort(c.Address); err != nil {
		return config{}, fmt.Errorf("address %q is not host:port", c.Address)
	}
	if c.Timeout.Duration <= 0 {
		return config{}, fmt.Errorf("grpc_timeout is %s; it must be positive", c.Timeout.Duration)
	}
	return c, nil
}

func (c config) credentials() (credentials.TransportCredentials, error) {
	if c.Cert == "" && c.Key == "" && c.CACert == "" {
		return insecure.NewCredentials(), nil
	}
	if c.Cert == "" || c.Key == "" || c.CACert == "" {
		return nil, errors.New("mutual TLS needs all of cert, key and cacert; leave all three out for plaintext")
	}
	if _, err := c.clientCertificate(nil); err != nil {
		return nil, err
	}
	pem, err := os.ReadFile(c.CACert)
	if err != nil {
		return nil, fmt.Errorf("cacert: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("cacert: %s holds no PEM certificate", c.CACert)
	}
	return credentials.NewTLS(&tls.Config{
		MinVersion:           tls.VersionTLS12,
		RootCAs:              roots,
		GetClientCertificate: c.clientCertificate,
	}), nil
}

// clientCertificate reads the files at each handshake, so that a renewed
// certificate needs no restart.
func (c config) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	if err != nil {
		return nil, fmt.Errorf("cert and key: %w", err)
	}
	return &pair, nil
}
