<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>testbed</groupId>
  <artifactId>keycloak</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
</project>
