AWSTemplateFormatVersion: "2010-09-09"
Description: profmill, which collects LLVM profiles and merges them by build

Parameters:
  CodeBucket:
    Type: String
    Description: The bucket, in this region, that holds the zip from cargo xtask dist
  CodeKey:
    Type: String
  Architecture:
    Type: String
    AllowedValues: [arm64, x86_64]
  ReadToken:
    Type: String
    NoEcho: true
    Default: ""
    AllowedPattern: ^$|^[!-~]{16,}$
  UploadToken:
    Type: String
    NoEcho: true
    Default: ""
    AllowedPattern: ^$|^[!-~]{16,}$
  AdminToken:
    Type: String
    NoEcho: true
    AllowedPattern: ^[!-~]{16,}$
  GitHubRepositoryIds:
    Type: String
    Default: ""
    AllowedPattern: ^$|^[0-9]+(,[0-9]+)*$
    Description: The Actions jobs of these repositories may upload and read
  GitHubAudience:
    Type: String
    Default: profmill
    MinLength: 1
  OidcIssuer:
    Type: String
    Default: ""
    AllowedPattern: ^$|^https://.+$
    Description: Another issuer of CI jobs' tokens, such as https://gitlab.com
  OidcRepositoryIds:
    Type: String
    Default: ""
    Description: That issuer's jobs of these repositories or projects may upload and read
  OidcAudience:
    Type: String
    Default: profmill
    MinLength: 1
  TrustedBranches:
    Type: String
    Default: main,master
    MinLength: 1
    Description: The CI uploads of these branches are in everyone's downloads
  RetentionDays:
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 36500
    Description: Uploads are deleted at this age. 0 keeps them for good
  Viewer:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to serve the viewer's page, which anyone may load
  AlarmRequestsPerHour:
    Type: Number
    Default: 20000
    MinValue: 1
    Description: More requests than this raise an alarm, since those without a token are billed too
  MemorySize:
    Type: Number
    Default: 3008
    MinValue: 512
    MaxValue: 10240
    Description: In MB. A new account may be held to 3008
  MaxWorkers:
    Type: Number
    Default: 16
    MinValue: 2
    MaxValue: 1000
  MaxRequests:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Reserves and caps the API's concurrency, which bounds what strangers can cost. 0 is no cap
  AlarmEmail:
    Type: String
    Default: ""
  LogDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 90, 365]

Conditions:
  HasReadToken: !Not [!Equals [!Ref ReadToken, ""]]
  HasUploadToken: !Not [!Equals [!Ref UploadToken, ""]]
  HasGitHub: !Not [!Equals [!Ref GitHubRepositoryIds, ""]]
  HasOidc: !Not [!Equals [!Ref OidcIssuer, ""]]
  HasRetention: !Not [!Equals [!Ref RetentionDays, "0"]]
  HasMaxRequests: !Not [!Equals [!Ref MaxRequests, "0"]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
  # The bucket needs the queue's policy, which names the bucket. So its name is made from the
  # stack's ID, in both places.
  Bucket:
    Type: AWS::S3::Bucket
    DependsOn: QueuePolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub
        - profmill-${Id}
        - Id: !Select [2, !Split [/, !Ref AWS::StackId]]
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault:
              SSEAlgorithm: AES256
      OwnershipControls:
        Rules:
          - ObjectOwnership: BucketOwnerEnforced
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      # Lets the viewer follow a download to its presigned URL. The signature is still needed.
      CorsConfiguration:
        CorsRules:
          - AllowedMethods: [GET]
            AllowedOrigins: ["*"]
      # There is no lifecycle rule: the sweep deletes what has expired, and knows what must stay.
      NotificationConfiguration:
        QueueConfigurations:
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt Queue.Arn
            Filter:
              S3Key:
                Rules:
                  - Name: prefix
                    Value: inbox/
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt Queue.Arn
            Filter:
              S3Key:
                Rules:
                  - Name: prefix
                    Value: uploads/

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool:
                aws:SecureTransport: "false"

  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      SqsManagedSseEnabled: true
      # Six times the worker's timeout, and the batching window.
      VisibilityTimeout: 5420
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: 5

  DeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: s3.amazonaws.com
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
              ArnEquals:
                aws:SourceArn: !Sub
                  - arn:${AWS::Partition}:s3:::profmill-${Id}
                  - Id: !Select [2, !Split [/, !Ref AWS::StackId]]

  # Both functions check and delete uploads, and neither may delete a record or the marker.
  # Without ListBucket, S3 answers 403 for a key that is missing.
  StoreAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/*
          - Effect: Allow
            Action: s3:DeleteObject
            Resource:
              - !Sub ${Bucket.Arn}/by-build/*
              - !Sub ${Bucket.Arn}/by-label/*
              - !Sub ${Bucket.Arn}/by-time/*
              - !Sub ${Bucket.Arn}/inbox/*
              - !Sub ${Bucket.Arn}/rejected/*
              - !Sub ${Bucket.Arn}/uploads/*
              # What format 1 left, and the records name.
              - !Sub ${Bucket.Arn}/cards/*
              - !Sub ${Bucket.Arn}/manifests/*
              - !Sub ${Bucket.Arn}/segments/*

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StoreAccess]
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:DeleteObject
                Resource: !Sub ${Bucket.Arn}/pins/*
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLog.Arn

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StoreAccess]
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub ${Bucket.Arn}/attempts/*
                  - !Sub ${Bucket.Arn}/cache/*
                  - !Sub ${Bucket.Arn}/labels/*
                  - !Sub ${Bucket.Arn}/out/*
                  - !Sub ${Bucket.Arn}/series/*
                  - !Sub ${Bucket.Arn}/tickets/*
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WorkerLog.Arn

  ApiLog:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: !Ref LogDays

  WorkerLog:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: !Ref LogDays

  Api:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      Code:
        S3Bucket: !Ref CodeBucket
        S3Key: !Ref CodeKey
      Role: !GetAtt ApiRole.Arn
      MemorySize: !Ref MemorySize
      Timeout: 600
      ReservedConcurrentExecutions: !If [HasMaxRequests, !Ref MaxRequests, !Ref AWS::NoValue]
      LoggingConfig:
        LogGroup: !Ref ApiLog
      Environment:
        Variables:
          PROFMILL_ROLE: api
          PROFMILL_STORE: !Sub s3://${Bucket}
          PROFMILL_READ_TOKEN: !If [HasReadToken, !Ref ReadToken, !Ref AWS::NoValue]
          PROFMILL_UPLOAD_TOKEN: !If [HasUploadToken, !Ref UploadToken, !Ref AWS::NoValue]
          PROFMILL_ADMIN_TOKEN: !Ref AdminToken
          PROFMILL_GITHUB_REPOSITORY_ID: !If [HasGitHub, !Ref GitHubRepositoryIds, !Ref AWS::NoValue]
          PROFMILL_GITHUB_AUDIENCE: !Ref GitHubAudience
          PROFMILL_OIDC_ISSUER: !If [HasOidc, !Ref OidcIssuer, !Ref AWS::NoValue]
          PROFMILL_OIDC_REPOSITORY_ID: !If [HasOidc, !Ref OidcRepositoryIds, !Ref AWS::NoValue]
          PROFMILL_OIDC_AUDIENCE: !Ref OidcAudience
          PROFMILL_TRUSTED_BRANCH: !Ref TrustedBranches
          PROFMILL_VIEWER: !Ref Viewer

  # The function checks tokens itself.
  Url:
    Type: AWS::Lambda::Url
    Properties:
      TargetFunctionArn: !GetAtt Api.Arn
      AuthType: NONE

  UrlPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Api
      Action: lambda:InvokeFunctionUrl
      Principal: "*"
      FunctionUrlAuthType: NONE

  InvokeByUrlPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Api
      Action: lambda:InvokeFunction
      Principal: "*"
      InvokedViaFunctionUrl: true

  Worker:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      Code:
        S3Bucket: !Ref CodeBucket
        S3Key: !Ref CodeKey
      Role: !GetAtt WorkerRole.Arn
      MemorySize: !Ref MemorySize
      Timeout: 900
      LoggingConfig:
        LogGroup: !Ref WorkerLog
      Environment:
        Variables:
          PROFMILL_ROLE: worker
          PROFMILL_STORE: !Sub s3://${Bucket}
          PROFMILL_TRUSTED_BRANCH: !Ref TrustedBranches
          PROFMILL_RETENTION_DAYS: !If [HasRetention, !Ref RetentionDays, !Ref AWS::NoValue]

  Delivery:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Worker
      EventSourceArn: !GetAtt Queue.Arn
      BatchSize: 50
      MaximumBatchingWindowInSeconds: 20
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig:
        MaximumConcurrency: !Ref MaxWorkers

  InboxSweep:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: rate(1 hour)
      Targets:
        - Id: worker
          Arn: !GetAtt Worker.Arn
          Input: '{"sweep": "inbox"}'

  InboxSweepPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Worker
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt InboxSweep.Arn

  GarbageSweep:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: rate(1 day)
      Targets:
        - Id: worker
          Arn: !GetAtt Worker.Arn
          Input: '{"sweep": "garbage"}'

  GarbageSweepPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Worker
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt GarbageSweep.Arn

  Alarms:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  OverdueUploads:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref WorkerLog
      FilterPattern: '"profmill: overdue uploads"'
      MetricTransformations:
        - MetricNamespace: !Sub profmill/${AWS::StackName}
          MetricName: SweepsWithOverdueUploads
          MetricValue: "1"

  ApiFailures:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref ApiLog
      FilterPattern: '?"profmill: a request failed" ?"Runtime.ExitError" ?"Runtime.OutOfMemory" ?"timed out" ?"Status: timeout"'
      MetricTransformations:
        - MetricNamespace: !Sub profmill/${AWS::StackName}
          MetricName: FailedRequests
          MetricValue: "1"

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Uploads lay in the inbox for two hours
      Namespace: !Sub profmill/${AWS::StackName}
      MetricName: SweepsWithOverdueUploads
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker failed five times on some messages
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - Name: QueueName
          Value: !GetAtt DeadLetters.QueueName
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WorkerAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A worker died or a sweep failed
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - Name: FunctionName
          Value: !Ref Worker
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApiAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Requests are failing
      Namespace: !Sub profmill/${AWS::StackName}
      MetricName: FailedRequests
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  CostAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API is being called more than expected, and each call is billed
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions:
        - Name: FunctionName
          Value: !Ref Api
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref AlarmRequestsPerHour
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

Outputs:
  Url:
    Description: For PROFMILL_URL
    Value: !GetAtt Url.FunctionUrl
  Bucket:
    Value: !Ref Bucket
  Worker:
    Description: For the smoke test
    Value: !Ref Worker
  Alarms:
    Value: !Ref Alarms
