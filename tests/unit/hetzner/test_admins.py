"""What the preview says of `adminCidrs` that let in too many."""

import pytest

from components.hetzner import gateway_checks


def said(*ranges):
    return " ".join(gateway_checks.admin_warnings(ranges))


@pytest.mark.parametrize(
    "ranges",
    [
        ["0.0.0.0/0"],
        ["0.0.0.0/1", "128.0.0.0/1"],
        ["8.0.0.0/8"],
        ["8.0.0.0/9", "9.0.0.0/9"],
        ["192.0.2.1/32", "::/0"],
        ["192.0.2.1/32", "2000::/3"],
    ],
)
def test_ranges_that_add_up_to_the_world_are_named(ranges):
    assert "SSH and the API are open to the world" in said(*ranges)


def test_a_providers_whole_range_is_counted_once():
    assert "open to a large part of the internet: 1,048,576 addresses" in said("84.0.0.0/12", "84.1.0.0/16")


def test_an_office_or_a_private_range_is_not_the_world():
    assert said("192.0.2.0/24", "198.18.0.0/17", "2001:db8::/32") == ""
    assert "open to" not in said("10.0.0.0/8", "192.0.2.1/32")
