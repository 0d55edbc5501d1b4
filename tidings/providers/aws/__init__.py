"""What SES and S3 share: signatures and credentials."""
