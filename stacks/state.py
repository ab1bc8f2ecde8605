"""All that outlives the fleet: the database, the cache, uploads, jobs, the bucket and secrets."""

import json

import aws_cdk as cdk
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_efs as efs
from aws_cdk import aws_elasticache as elasticache
from aws_cdk import aws_rds as rds
from aws_cdk import aws_secretsmanager as secretsmanager
from constructs import Construct

from tidegate.config import Site
from tidegate.config.database import Database
from tidegate.contract.names import DATABASE_NAME, DATABASE_PORT, DATABASE_VERSION, MEMCACHED_PORT
from tidegate.stacks.bucket import site_bucket
from tidegate.stacks.cache_size import make_resizable
from tidegate.stacks.job_store import JobStore
from tidegate.stacks.nag import accept
from tidegate.stacks.network import inner_subnets
from tidegate.stacks.regions import require_region

DATABASE_ADMIN = "admin"
NFS_PORT = 2049
# With no minor version, RDS picks its current one; a named one would be withdrawn in time.
ENGINE = rds.DatabaseInstanceEngine.maria_db(
    version=rds.MariaDbEngineVersion.of(DATABASE_VERSION, DATABASE_VERSION)
)


class State(Construct):
    """Members of the `clients` security group reach it, so a fleet comes and goes with no rule changed."""

    def __init__(self, scope: Construct, id: str, *, vpc: ec2.IVpc, site: Site) -> None:
        super().__init__(scope, id)
        require_region(self, site)
        self._vpc, self._subnets = vpc, inner_subnets(vpc)
        self.clients = ec2.SecurityGroup(
            self, "Clients", vpc=vpc, description="May reach the data of the site", allow_all_outbound=False
        )
        self.database_admin_secret = self._secret("DatabaseAdmin", "The database's admin", DATABASE_ADMIN)
        self.database_app_secret = self._secret("DatabaseApp", "The app's database user", "app")
        self.salt_secret = self._secret("Salt", "The seed of the site's salts", length=64)
        self.admin_secret = (
            self._secret("Admin", "WordPress's first login", site.wordpress.admin_user)
            if site.app == "wordpress"
            else None
        )
        self.database = self._database(site.database, site.connection_limit)
        self.cache = self._cache(site.cache.size)
        make_resizable(self, "CacheSize", cache=self.cache, log_days=site.logs.retention_days)
        self.uploads = self._uploads()
        self.jobs = JobStore(self, "Jobs")
        self.bucket = site_bucket(self, "Bucket")
        # Last of all, because a rollback cannot delete a protected database, nor the network around it.
        others = [child for child in self.node.children if child is not self.database]
        self.database.node.find_child("Resource").node.add_dependency(vpc, *others)

    @property
    def secrets(self) -> list[secretsmanager.Secret]:
        secrets = (self.database_admin_secret, self.database_app_secret, self.salt_secret, self.admin_secret)
        return [secret for secret in secrets if secret]

    @property
    def memcached_host(self) -> str:
        # The configuration endpoint resolves to one of the cluster's nodes, and there is only one.
        return self.cache.attr_configuration_endpoint_address

    @property
    def uploads_host(self) -> str:
        return f"{self.uploads.file_system_id}.efs.{cdk.Stack.of(self).region}.{cdk.Aws.URL_SUFFIX}"

    def _secret(
        self, id: str, description: str, username: str | None = None, length: int = 32
    ) -> secretsmanager.Secret:
        secret = secretsmanager.Secret(
            self,
            id,
            description=description,
            generate_secret_string=secretsmanager.SecretStringGenerator(
                secret_string_template=json.dumps({"username": username}) if username else None,
                generate_string_key="password" if username else None,
                exclude_punctuation=True,
                password_length=length,
            ),
            removal_policy=cdk.RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
        accept(secret, "A rotation function inside the VPC would need NAT or a paid endpoint.", "SMG4")
        return secret

    def _security_group(self, name: str, port: int) -> ec2.SecurityGroup:
        group = ec2.SecurityGroup(
            self, f"{name}Door", vpc=self._vpc, description=name, allow_all_outbound=False
        )
        group.connections.allow_from(self.clients, ec2.Port.tcp(port), name)
        return group

    def _database(self, config: Database, max_connections: int) -> rds.DatabaseInstance:
        database = rds.DatabaseInstance(
            self,
            "Database",
            engine=ENGINE,
            instance_type=ec2.InstanceType(config.size.removeprefix("db.")),
            vpc=self._vpc,
            vpc_subnets=self._subnets,
            security_groups=[self._security_group("Database", DATABASE_PORT)],
            port=DATABASE_PORT,
            publicly_accessible=False,
            database_name=DATABASE_NAME,
            credentials=rds.Credentials.from_password(
                DATABASE_ADMIN, self.database_admin_secret.secret_value_from_json("password")
            ),
            parameters={
                "require_secure_transport": "1",
                "max_connections": str(max_connections),
                # With backups on there is a binary log, and then only SUPER could make a trigger.
                "log_bin_trust_function_creators": "1",
                # MySQL 8's default, so that the rows of an imported site fit.
                "max_allowed_packet": str(64 * 2**20),
                # From 11.6.2 a transaction that writes a row changed since it began fails with error 1020.
                # Set for each session, since RDS does not document a parameter of that name. With no space
                # or quote to mangle: a longer value, given to a running server, is reported to fail logins.
                "init_connect": "SET@@SESSION.innodb_snapshot_isolation=OFF",
                "event_scheduler": "ON",
            },
            multi_az=config.multi_az,
            storage_type=rds.StorageType.GP3,
            storage_encrypted=True,
            allocated_storage=config.storage_gb,
            max_allocated_storage=4 * config.storage_gb,
            auto_minor_version_upgrade=True,
            backup_retention=cdk.Duration.days(config.backup_days),
            delete_automated_backups=False,
            deletion_protection=True,
            removal_policy=cdk.RemovalPolicy.RETAIN,
        )
        # CDK would keep the subnet group even after a failed first deploy.
        for part in database.node.find_all():
            if isinstance(part, rds.CfnDBSubnetGroup):
                part.apply_removal_policy(cdk.RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE)
        accept(database, "Only the nodes' security group reaches the port, whatever its number.", "RDS11")
        cdk.Validations.of(database).acknowledge(
            cdk.Acknowledgment(id="CloudFormation-Validate::E9006", reason="RDS takes a major version alone.")
        )
        if not config.multi_az:
            accept(database, "A standby doubles the price; database.multi_az turns it on.", "RDS3")
        return database

    def _cache(self, size: str) -> elasticache.CfnCacheCluster:
        subnets = elasticache.CfnSubnetGroup(
            self,
            "CacheSubnets",
            description="The site's cache",
            subnet_ids=self._vpc.select_subnets(
                subnet_type=self._subnets.subnet_type, one_per_az=True
            ).subnet_ids,
        )
        cache = elasticache.CfnCacheCluster(
            self,
            "Cache",
            engine="memcached",
            cache_node_type=size,
            num_cache_nodes=1,
            port=MEMCACHED_PORT,
            cache_subnet_group_name=subnets.ref,
            vpc_security_group_ids=[self._security_group("Cache", MEMCACHED_PORT).security_group_id],
        )
        accept(cache, "Only the nodes' security group reaches the port, whatever its number.", "AEC5")
        return cache

    def _uploads(self) -> efs.FileSystem:
        return efs.FileSystem(
            self,
            "Uploads",
            vpc=self._vpc,
            vpc_subnets=self._subnets,
            security_group=self._security_group("Uploads", NFS_PORT),
            encrypted=True,
            throughput_mode=efs.ThroughputMode.ELASTIC,
            enable_automatic_backups=True,
            # Debian has no efs-utils, so nodes mount with plain NFS, which carries no IAM identity.
            allow_anonymous_access=True,
            removal_policy=cdk.RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
