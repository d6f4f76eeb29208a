"""What earlier runs left, and what an edit means beside it. It uses no Pulumi, and asks no machine."""
