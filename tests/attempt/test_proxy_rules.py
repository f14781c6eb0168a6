"""The proxy's rules as pure functions. Nothing here opens a socket."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_ray.attempt.services.proxy_rules import is_public, refusal_reason
from mlebench_ray.plan.hosts import allowed_host

INNER_NETWORKS = [
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
    *("168.63.129.16/32", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/4", "240.0.0.0/4"),
    *(
        "::/127",
        "::ffff:0:0/96",
        "64:ff9b::/96",
        "2001::/32",
        "2002::/16",
        "fc00::/7",
        "fe80::/10",
        "ff00::/8",
    ),
]


@given(st.data())
def test_no_address_of_an_inner_network_is_public(data):
    for network in map(ipaddress.ip_network, INNER_NETWORKS):
        address = network[data.draw(st.integers(0, network.num_addresses - 1))]
        assert not is_public(str(address))


@pytest.mark.parametrize("address", ["11.0.0.0", "100.128.0.0", "172.32.0.0", "2600::1", "2a00::1"])
def test_the_rest_is(address):
    assert is_public(address)


@pytest.mark.parametrize("text", ["", "localhost", "127.1", "011.0.0.1", "fe80::1%eth0"])
def test_what_is_no_plain_address_is_not(text):
    assert not is_public(text)


@pytest.mark.parametrize(
    "host", ["kaggle.com", "www.kaggle.com", "API.Kaggle.com.", "ｋaggle。com", "a.b.kaggleusercontent.com"]
)
def test_kaggle_is_refused_however_it_is_spelled_or_allowed(host):
    assert refusal_reason(host, ()) == refusal_reason(host, ["com"]) == "Kaggle is closed to agents"


@pytest.mark.parametrize("host", ["11.0.0.1", "2130706433", "0x7f.1", "0x7f000001", "::1", "a b", "a..b", ""])
def test_an_address_is_no_name(host):
    assert "only names" in refusal_reason(host, ())


def test_an_allowed_host_takes_in_its_subdomains_and_no_lookalike():
    hosts = ["pypi.org", "files.PyPI.org", "notpypi.org", "pypi.org.other.test", "notkaggle.com"]
    assert [refusal_reason(host, ["pypi.org"]) is None for host in hosts] == [True, True, False, False, False]
    assert not any(refusal_reason(host, ()) for host in hosts)


def test_allowed_hosts_as_people_type_them():
    assert {allowed_host(text) for text in ("pypi.org", "PyPI.org.", "*.pypi.org", ".pypi.org")} == {
        "pypi.org"
    }
    for text in ("https://pypi.org", "pypi.org:443", "pypi.org,hf.co", "10.0.0.1", "*"):
        with pytest.raises(ValueError, match="with no scheme, port or path"):
            allowed_host(text)
    with pytest.raises(ValueError, match="always refused"):
        allowed_host("www.kaggle.com")
