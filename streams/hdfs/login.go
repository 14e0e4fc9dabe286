package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
)

// logIn returns the options for a new client, with the user's name or ticket.
func (c *config) logIn() (options hdfs.ClientOptions, err error) {
	options = hdfs.ClientOptionsFromConf(c.HadoopConf)
	switch {
	case options.KerberosClient == nil:
		options.User, err = userName()
	case options.KerberosServicePrincipleName == "":
		err = errors.New("the Hadoop configuration asks for Kerberos but lacks dfs.namenode.kerberos.principal")
	default:
		options.KerberosClient, err = kerberosClient()
	}
	return options, err
}

func userName() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	if u, err := user.Current(); err == nil {
		return u.Username, nil
	}
	// Without cgo, accounts from a directory service cannot be looked up.
	if name := cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME")); name != "" {
		return name, nil
	}
	return "", errors.New("cannot find the user's name: set HADOOP_USER_NAME")
}

const kinitAdvice = "export KRB5CCNAME=FILE:$HOME/.krb5cc, which all hosts can read, and run kinit"

// kerberosClient reads the ticket cache anew, since kinit may have renewed it.
func kerberosClient() (*krbclient.Client, error) {
	name := cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	path := strings.TrimPrefix(name, "FILE:")
	if kind, _, ok := strings.Cut(path, ":"); ok && !strings.Contains(kind, "/") {
		return nil, fmt.Errorf("the Kerberos ticket cache %s is not a file: %s", name, kinitAdvice)
	}
	cache, err := loadTickets(path)
	if err != nil {
		return nil, fmt.Errorf("the cluster needs a Kerberos ticket (%w): %s", err, kinitAdvice)
	}
	var expiry time.Time
	for _, ticket := range cache.GetEntries() {
		if ticket.EndTime.After(expiry) {
			expiry = ticket.EndTime
		}
	}
	if !expiry.IsZero() && time.Now().After(expiry) {
		return nil, fmt.Errorf("the Kerberos ticket in %s expired at %s: run kinit", path, expiry.Format(time.DateTime))
	}
	configPath, _, _ := strings.Cut(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), ":")
	config, err := krbconfig.Load(configPath)
	if _, harmless := errors.AsType[krbconfig.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("cannot read the Kerberos configuration %s: %w", configPath, err)
	}
	client, err := krbclient.NewFromCCache(cache, config, krbclient.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("cannot use the Kerberos ticket cache %s (%w): run kinit", path, err)
	}
	return client, nil
}

func loadTickets(path string) (cache *credentials.CCache, err error) {
	defer func() {
		if recover() != nil { // the parser trusts the lengths in the file
			err = fmt.Errorf("%s is not a ticket cache", path)
		}
	}()
	return credentials.LoadCCache(path)
}
