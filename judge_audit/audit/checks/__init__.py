"""The checks that both audits make."""
