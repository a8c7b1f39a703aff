package hub

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/udp"
)

const (
	// accessEvery is how soon a revocation or a new admin token reaches the other hubs.
	accessEvery = time.Second
	maxOwnURLs  = 8
)

// shared reports whether other hubs may use the database.
func (h *Hub) shared() bool { return h.config.Store.Database != "" }

// joinCluster needs the relay and the lobbies, and must come before serving.
func (h *Hub) joinCluster(ctx context.Context, urls []string) (err error) {
	if h.roll, err = store.OpenRoll(ctx, h.config.Store); err != nil {
		return err
	}
	secret, err := h.roll.LinkSecret(ctx)
	if err != nil {
		return err
	}
	revoked, err := h.roll.RevokedTokens(ctx)
	if err != nil {
		return err
	}
	h.background.Go(func() { h.followAccess(ctx, revoked) })
	return h.cluster.Join(cluster.Config{
		Roll: h.roll, Secret: secret, URLs: urls, Relay: h.relay, OnEvent: h.chargeSiblings, Log: h.log,
	})
}

// ownURLs are where other hubs may reach this one. Which of a machine's addresses
// they can is not known here, so they try each, and the link proves the right one.
func (h *Hub) ownURLs() (urls []string, err error) {
	own, _ := url.Parse(h.URL())
	if given := h.config.ClusterAddress; given != "" {
		host, port, _ := net.SplitHostPort(given)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !udp.ValidHost(host) {
			return nil, fmt.Errorf("--cluster-address %q is not HOST:PORT, such as 10.0.0.5:9400", given)
		}
		return []string{own.Scheme + "://" + given}, nil
	}
	ips := []netip.Addr{h.address.Addr()}
	if ips[0].IsUnspecified() {
		ips = slices.DeleteFunc(udp.InterfaceAddresses(nil), netip.Addr.IsLinkLocalUnicast)
		slices.SortStableFunc(ips, func(a, b netip.Addr) int { return cmp.Compare(siblingRank(a), siblingRank(b)) })
	}
	for _, ip := range ips[:min(len(ips), maxOwnURLs)] {
		urls = append(urls, own.Scheme+"://"+netip.AddrPortFrom(ip, h.address.Port()).String())
	}
	return urls, nil
}

func siblingRank(ip netip.Addr) int {
	switch {
	case ip.IsPrivate():
		return 0
	case ip.IsLoopback():
		return 2
	}
	return 1
}

// followAccess asks the database, and not the other hubs, so that it misses nothing while a link is down.
func (h *Hub) followAccess(ctx context.Context, revoked []int64) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(accessEvery):
		}
		access, err := h.roll.Access(ctx)
		if err != nil {
			continue // the cluster logs an outage
		}
		if h.admin.Store(&access.Admin); access.Revoked == len(revoked) {
			continue
		}
		latest, err := h.roll.RevokedTokens(ctx)
		if err != nil {
			continue
		}
		for _, id := range latest {
			if _, known := slices.BinarySearch(revoked, id); !known {
				h.expel(store.Tester{ID: id})
			}
		}
		revoked = latest
	}
}

// expel ends a revoked token's seats and relayed links on this hub.
func (h *Hub) expel(tester store.Tester) {
	h.lobbies.Disconnect(account(tester))
	if h.relay != nil {
		h.relay.Revoke(account(tester))
	}
}

// chargeSiblings takes what was spent on another hub from this one's rate limits too.
func (h *Hub) chargeSiblings(key cluster.Key, times int64) {
	switch key.Kind {
	case cluster.UploadBegun:
		charge(h.uploadRates.of(key.Of, h.config.Limits.TesterRate), times)
	case cluster.MatchLines:
		if id, err := strconv.ParseInt(key.Of, 10, 64); err == nil {
			charge(h.matches.rateOf(store.Tester{ID: id}), times)
		}
	case cluster.WrongToken:
		if client, err := netip.ParsePrefix(key.Of); err == nil {
			charge(h.guesses.of(client), times)
		}
	}
}
