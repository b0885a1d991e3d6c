"""The accounts that engines spend: their limits, logins, network and money."""
