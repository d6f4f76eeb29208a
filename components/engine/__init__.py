"""Joins Keelyard to Pulumi: steps, their order, logins as Outputs, and all use of Pulumi's private API."""
